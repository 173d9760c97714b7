# A database that uses every feature, for the tests that dump, restore or update one.
package Winnow::Features;

use strict;
use warnings;
use Exporter 'import';
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT_OK = qw(use_features row_queries rows_of work_goes_on);

# Runs test/t/data/features_VERSION.sql for each of the versions.
sub use_features
{
	my ($node, $database, @versions) = @_;
	my $folder = PostgreSQL::Test::Utils::tempdir();

	append_to_file("$folder/a.csv", "id,item\n10,1\n");
	utime time - 60, time - 60, "$folder/a.csv";
	$node->safe_psql($database, "\\set folder '$folder'\n" . slurp_file("test/t/data/features_$_.sql")) for @versions;
	return;
}

# For each relation of the extension, a query for its rows in the columns that now meet a condition.
sub row_queries
{
	my ($node, $database, $condition) = @_;
	return map { split /\|/ } split /\n/, $node->safe_psql($database, <<"SQL");
SELECT relname, format('SELECT (%s)::text FROM winnow.%I ORDER BY 1', string_agg(quote_ident(attname), ', ' ORDER BY attnum), relname)
FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid AND attnum > 0 AND NOT attisdropped
WHERE relnamespace = 'winnow'::regnamespace AND $condition GROUP BY relname
SQL
}

sub rows_of
{
	my ($node, $database, %queries) = @_;
	my @names = sort keys %queries;
	my @rows = split /^=====\n?/m, $node->safe_psql($database, join '', map { "$queries{$_}; SELECT '=====';" } @names), -1;
	return { map { $names[$_] => $rows[$_] } 0 .. $#names };
}

# Takes up the work that features_0.1.0.sql left waiting.
sub work_goes_on
{
	my ($node, $database) = @_;

	is($node->safe_psql($database, <<'SQL'), "accepted\n{1,10,20}", "$database: the waiting review and the pending batch go on");
SELECT 'accepted' FROM winnow.reviews, winnow.accept(run_id, 'fine');
SELECT array_agg(id ORDER BY id) FROM sale;
SQL
	is($node->safe_psql($database, q{SELECT rows_rejected, rows_unchanged, rows_loaded FROM winnow.try_run('item')}),
		'1|3|0', "$database: the fix and the write-off stand, and rows that a rule changed are known again");
	my $tags = q{SELECT array_agg(tag ORDER BY n) FROM tag};
	my $before = $node->safe_psql($database, $tags);
	is($node->safe_psql($database, qq{SELECT status <> 'failed', rows_loaded FROM winnow.try_run('tag'); $tags}),
		"t|0\n$before", "$database: remembered rows, which have no key or which a rule added, are not loaded twice");
	return;
}

1;
