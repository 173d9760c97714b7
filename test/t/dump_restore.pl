# pg_dump keeps definitions, history and rejects, and they work after a restore.
use strict;
use warnings;
use PostgreSQL::Test::Utils;
use Test::More;
use Winnow 'start_server';

my $node = start_server('dump');

$node->safe_psql('postgres', <<'SQL');
CREATE EXTENSION pg_winnow;
CREATE ROLE loader;
CREATE SCHEMA shop AUTHORIZATION loader;
GRANT USAGE ON SCHEMA winnow TO loader;
SET ROLE loader;
SET search_path = shop;
CREATE TABLE item (id integer PRIMARY KEY, name text NOT NULL, cents integer);
CREATE TABLE item_in (id, title, cents) AS
VALUES ('1', ' nut', '5'), ('2', NULL, '6'), ('3', 'scrap', '7'), ('4', 'bolt', '0');
CREATE TABLE scrap (LIKE item_in);
SELECT winnow.add_target('item', 'item', area => 'shop');
SELECT winnow.add_source('item', 'old', origin => 'item_in');
SELECT winnow.map('item.old', 'name', 'title');
SELECT winnow.add_rule('item.old', 10, 'trim', assign => 'title = btrim(title)');
SELECT winnow.add_rule('item.old', 20, 'scrap', type => 'move', move_to => 'scrap', filter => $$title = 'scrap'$$);
SELECT winnow.add_rule('item', 10, 'cents', assign => 'cents = cents * 100');
SELECT winnow.add_check('item', 'cents', 'minimum', '1');
CREATE VIEW tv_item_010_named_val AS SELECT FROM item WHERE name = '';
SELECT winnow.discover();
CALL winnow.run('shop');
SQL

# Every row of every table and view of the extension.
sub contents
{
	my ($database) = @_;
	return $node->safe_psql($database, <<'SQL');
SELECT format('SELECT %L, t::text FROM %s AS t ORDER BY 2', relname, oid::regclass) FROM pg_class
WHERE relnamespace = 'winnow'::regnamespace AND relkind IN ('r', 'v') ORDER BY relname \gexec
SQL
}

sub run_counts
{
	my ($database) = @_;
	return $node->safe_psql($database,
		"SET ROLE loader; SELECT status, rows_moved, rows_rejected, rows_unchanged, rows_loaded FROM winnow.try_run('shop')");
}

my $before = contents('postgres');
my $plan = $node->safe_psql('postgres', "SELECT * FROM winnow.explain('item')");
my $dump = PostgreSQL::Test::Utils::tempdir();
like($before, qr/^rejects\|.*open/m, 'the database to dump has open rejects');

$node->command_ok([ 'pg_dump', '-Fc', '-f', "$dump/custom", 'postgres' ], 'pg_dump writes an archive');
$node->command_ok([ 'pg_dump', '-f', "$dump/plain", 'postgres' ], 'pg_dump writes a script');
$node->safe_psql('postgres', 'CREATE DATABASE archive; CREATE DATABASE script');
$node->command_ok([ 'pg_restore', '--exit-on-error', '-j2', '-d', 'archive', "$dump/custom" ], 'pg_restore -j2 meets no error');
$node->command_ok([ 'psql', '-Xq', '-v', 'ON_ERROR_STOP=1', '-1', '-d', 'script', '-f', "$dump/plain" ], 'nor does the script');

for my $database ('archive', 'script')
{
	is(contents($database), $before, "$database: definitions, history and rejects are whole");
	is($node->safe_psql($database, "SELECT * FROM winnow.explain('item')"), $plan, "$database: generated rules still share a pass");

	$node->safe_psql($database, "UPDATE shop.item_in SET title = 'washer ' WHERE id = '2'");
	is(run_counts($database), 'partial|1|1|1|1', "$database: the next run knows what was loaded, and loads the mended row");
	is($node->safe_psql($database, 'SELECT array_agg(item ORDER BY id), (SELECT count(*) FROM shop.scrap) FROM shop.item'),
		'{"(1,nut,500)","(2,washer,600)"}|1', "$database: no rule was applied twice");
	is($node->safe_psql($database, "SELECT string_agg(state::text, ' ' ORDER BY reject_id) FROM winnow.rejects"),
		'superseded superseded open', "$database: old rejects are superseded, and new ones get new numbers");
}

$node->stop('immediate');
$node->start;
is(run_counts('postgres'), 'partial|1|2|1|0', 'after a crash, which empties the stage table, the next run needs no repair');

done_testing();
