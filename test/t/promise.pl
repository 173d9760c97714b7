# A database that uses every feature, dumped and restored, has all its rows and goes on working.
use strict;
use warnings;
use PostgreSQL::Test::Utils;
use Test::More;
use Winnow 'start_server';
use Winnow::Features qw(use_features row_queries rows_of work_goes_on);
use Winnow::Schema 'schema_difference';

# With no workers, nothing changes behind the test's back.
my $node = start_server('promise', 'max_worker_processes = 0');
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';

$node->safe_psql('postgres', 'CREATE EXTENSION pg_winnow; CREATE DATABASE filled; CREATE DATABASE restored');
$node->safe_psql('filled', 'CREATE EXTENSION pg_winnow');
use_features($node, 'filled', map { /features_(.*)\.sql/ } sort glob 'test/t/data/features_*.sql');
my %tables = row_queries($node, 'filled', q{relkind IN ('r', 'S') AND attname <> 'log_cnt'});
my $rows = rows_of($node, 'filled', %tables);

# These hold only work that has not ended.
my %may_be_empty = map { $_ => 1 } qw(_job _in_doubt);
is(join(' ', grep { $rows->{$_} eq '' && !$may_be_empty{$_} } sort keys %$rows), '', 'test/t/data/features_*.sql leave no table empty');

$node->command_ok([ 'pg_dump', '-Fc', '-f', $dump, 'filled' ], 'it is dumped');
$node->command_ok([ 'pg_restore', '--exit-on-error', '-j2', '-d', 'restored', $dump ], 'and restored');
is(schema_difference($node, 'restored', 'postgres'), '', 'the schema is that of a fresh install');
is_deeply(rows_of($node, 'restored', %tables), $rows, 'every row is kept');
work_goes_on($node, 'restored');

done_testing();
