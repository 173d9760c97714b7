# A database that uses every feature, dumped and restored, has all its rows and goes on working.
use strict;
use warnings;
use PostgreSQL::Test::Utils;
use Test::More;
use Winnow 'start_server';
use Winnow::Schema 'schema_difference';

# With no workers, nothing changes behind the test's back. _job holds only what a worker is yet to end.
my $node = start_server('promise', 'max_worker_processes = 0');
my $folder = PostgreSQL::Test::Utils::tempdir();
append_to_file("$folder/a.csv", "id,item\n10,1\n");
utime time - 60, time - 60, "$folder/a.csv";

# For each table and sequence of the extension, a query for its rows in the columns that it has now.
sub row_queries
{
	my ($database) = @_;
	return map { split /\|/ } split /\n/, $node->safe_psql($database, <<'SQL');
SELECT relname, format('SELECT (%s)::text FROM winnow.%I ORDER BY 1', string_agg(quote_ident(attname), ', ' ORDER BY attnum), relname)
FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid AND attnum > 0 AND NOT attisdropped
WHERE relnamespace = 'winnow'::regnamespace AND relkind IN ('r', 'S') AND attname <> 'log_cnt' GROUP BY relname
SQL
}

sub rows_of
{
	my ($database, %queries) = @_;
	my @tables = sort keys %queries;
	my @rows = split /^=====\n?/m, $node->safe_psql($database, join '', map { "$queries{$_}; SELECT '=====';" } @tables), -1;
	return { map { $tables[$_] => $rows[$_] } 0 .. $#tables };
}

$node->safe_psql('postgres', 'CREATE EXTENSION pg_winnow; CREATE DATABASE filled; CREATE DATABASE restored');
$node->safe_psql('filled', "CREATE EXTENSION pg_winnow;\n\\set folder '$folder'\n" . slurp_file('test/t/data/every_feature.sql'));
my %queries = row_queries('filled');
my $rows = rows_of('filled', %queries);
is(join(' ', grep { $rows->{$_} eq '' && $_ ne '_job' } sort keys %$rows), '', 'test/t/data/every_feature.sql leaves no table empty');

$node->command_ok([ 'pg_dump', '-Fc', '-f', "$folder/dump", 'filled' ], 'it is dumped');
$node->command_ok([ 'pg_restore', '--exit-on-error', '-j2', '-d', 'restored', "$folder/dump" ], 'and restored');
is(schema_difference($node, 'restored', 'postgres'), '', 'the schema is that of a fresh install');
is_deeply(rows_of('restored', %queries), $rows, 'every row is kept');
is($node->safe_psql('restored', <<'SQL'), "accepted\n{1,10,20}\n1|3|0", 'the waiting review, pending batch and standing fixes work');
SELECT 'accepted' FROM winnow.reviews, winnow.accept(run_id, 'fine');
SELECT array_agg(id ORDER BY id) FROM sale;
SELECT rows_rejected, rows_unchanged, rows_loaded FROM winnow.try_run('item');
SQL

done_testing();
