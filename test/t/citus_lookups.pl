# Value maps, look-ups, totals and standing fixes on Citus's workers, held to the same definitions on local tables.
use strict;
use warnings;
use Test::More;
use Citus 'start_cluster';

my ($coordinator) = start_cluster();

sub query { my ($sql) = @_; return $coordinator->safe_psql('postgres', "SET client_min_messages = error; $sql"); }

# Runs some SQL in the schemas "here" and "there". Each @ in it becomes the schema's name.
sub in_each
{
	my ($sql) = @_;
	return map { query("SET ROLE loader; SET search_path = $_;" . $sql =~ s/@/$_/gr) } qw(here there);
}

my $outcome = <<'SQL';
SELECT max(run_id) AS run FROM winnow.runs WHERE scope = '@' \gset
SELECT concat_ws(' ', status, rows_read, rows_deleted, rows_rejected, rows_unchanged, rows_loaded, error) FROM winnow.runs WHERE run_id = :run;
SELECT string_agg(t::text, ' ' ORDER BY id) FROM (SELECT * FROM sale OFFSET 0) AS t;
SELECT name, status, rows FROM winnow.steps WHERE run_id = :run ORDER BY name;
SELECT name, fate, amount, unreadable FROM winnow.totals WHERE run_id = :run ORDER BY 1, 2;
SELECT state, original, transformed FROM winnow.rejects WHERE target = '@' ORDER BY 1, 2, 3;
SELECT path, kind, value, replace(message, '@', '') FROM winnow.findings WHERE run_id = :run ORDER BY 1, 2, 3;
SELECT state, column_name, new_value FROM winnow.corrections WHERE target = '@' ORDER BY 1, 2, 3;
SQL

sub stage_is_distributed { return query("SELECT count(*) FROM pg_dist_partition WHERE logicalrelid = 'there.st_there_old'::regclass"); }

sub runs_alike
{
	my ($counts, $placement, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
	my $planned = query("SELECT concat_ws(': ', runs_as, reason) FROM winnow.explain('there') WHERE type = 'placement'");
	in_each("CALL winnow.run('\@')");
	my ($here, $there) = in_each($outcome);
	my $spread = stage_is_distributed();
	is(join('; ', $there =~ /(.*)/, $planned, $spread), join('; ', $counts, $placement, $placement eq 'workers' ? 1 : 0), $name);
	return is($there, $here, 'with the same target, steps, totals, rejects, findings and corrections as on one server');
}

query('CREATE ROLE loader LOGIN; GRANT USAGE ON SCHEMA winnow TO loader');
query("CREATE SCHEMA $_ AUTHORIZATION loader") for qw(here there);
in_each(<<'SQL');
CREATE TABLE town (zip text PRIMARY KEY, name text);
CREATE TABLE sale (id integer PRIMARY KEY, kind text NOT NULL, town varchar(12), price numeric(6, 2) CHECK (price > 0));
CREATE TABLE input (id integer, kind text, town text, price text);
SQL
query("SET ROLE loader; SELECT create_distributed_table('there.$_', 'id')") for qw(sale input);
in_each(<<'SQL');
INSERT INTO town SELECT n, 'Town ' || n FROM generate_series(1, 50) AS n;
INSERT INTO input SELECT n, 'a', n % 60, '1.50' FROM generate_series(1, 600) AS n;
INSERT INTO input VALUES (601, 'b', '1', 'free'), (602, 'b', '2', '-2'), (603, 'c', '3', '3'), (604, 'b', '4', 'ask'), (605, 'b', '5', 'soon');
SELECT winnow.add_target('@', 'sale', mode => 'merge', totals => '{price,price by kind}'), winnow.add_source('@', 'old', origin => 'input');
SQL
runs_alike('partial 605 0 4 0 601', 'workers', 'totals');

in_each(<<'SQL');
SELECT winnow.add_value_map('@_kinds', '{"a": "new", "b": "used"}'), winnow.map('@.old', 'kind', value_map => '@_kinds');
SQL
runs_alike('partial 605 0 5 0 600', 'workers', 'a value map');
is(query("SELECT count(*) FROM there.sr_there_old_push_sel WHERE kind = 'used'"), 4, 'which the push view reads too');

in_each(<<'SQL');
SELECT winnow.alter_value_map('@_kinds', '{"c": "broken"}');
CREATE VIEW sr_@_old_020_name_upd_sel AS SELECT _row, t.name AS town_new FROM st_@_old JOIN town AS t ON zip = town;
SELECT winnow.add_rule('@.old', 20, 'name', view => 'sr_@_old_020_name_upd_sel');
SELECT winnow.add_rule('@.old', 10, 'unknown', type => 'delete', filter => 'town NOT IN (SELECT zip FROM town)');
SELECT winnow.add_rule('@.old', 30, 'next', assign => 'town = (SELECT min(name) FROM town AS t WHERE name > town)', filter => 'id < 9');
SQL
query("SET ROLE loader; SELECT create_reference_table('there.town')");
runs_alike('partial 605 100 4 0 501', 'workers', 'joins and subqueries on a reference table, and a changed value map');

in_each(<<'SQL');
SELECT winnow.fix(reject_id, jsonb_build_object('price', CASE original ->> 'id' WHEN '601' THEN '7' WHEN '602' THEN '-8' ELSE '9' END), 'asked')
FROM winnow.rejects WHERE target = '@' AND state = 'open' AND original ->> 'id' <> '604' ORDER BY original ->> 'id';
SELECT winnow.write_off(reject_id, 'lost') FROM winnow.rejects WHERE target = '@' AND state = 'open';
UPDATE input SET price = '10' WHERE id = 605;
SQL
runs_alike('partial 605 101 1 501 2', 'workers', 'standing fixes that hold, fail and lapse, and a write-off');
is(query("SELECT string_agg(price::text, ' ' ORDER BY id) FROM there.sale WHERE id IN (601, 602, 604, 605)"), '7.00 10.00', 'give the right rows');

is(query(<<'SQL'), 'Renamed', "a run sees its own transaction's change to a reference table");
SET ROLE loader;
BEGIN;
UPDATE there.town SET name = 'Renamed' WHERE zip = '20';
SELECT FROM winnow.try_run('there') \g /dev/null
SELECT town FROM there.sale WHERE id = 20;
ROLLBACK;
SQL

in_each(<<'SQL');
SELECT winnow.fix(reject_id, '{"id": "700", "price": "1"}', 'renumbered') FROM winnow.rejects WHERE target = '@' AND state = 'open';
SQL
runs_alike('succeeded 605 101 0 503 1', 'coordinator: a standing fix sets the distribution column', 'the same look-ups from the coordinator');

# One shard has the decimal commas that put another's number in doubt.
in_each(<<'SQL');
SELECT winnow.withdraw(correction_id, 'a fresh start') FROM winnow.corrections WHERE target = '@' AND state = 'standing';
SELECT winnow.drop_target('@');
TRUNCATE sale, input;
INSERT INTO input SELECT n, 'a', NULL, CASE n WHEN 1 THEN '7,25' ELSE '2.500' END FROM generate_series(1, 20) AS n;
SELECT winnow.add_target('@', 'sale'), winnow.add_source('@', 'old', origin => 'input');
CALL winnow.run('@');
SQL
is(join(' ', in_each(q{SELECT rows_rejected, rows_loaded FROM winnow.runs WHERE scope = '@' ORDER BY run_id DESC LIMIT 1})), '20|0 20|0',
	'the marks of a number are judged by its whole column');
in_each(q{UPDATE input SET price = '7.25' WHERE id = 1; CALL winnow.run('@')});
is(query('SELECT sum(price) FROM there.sale'), '54.75', 'the mended origin loads');
is(stage_is_distributed(), 1, 'and does so on the workers');

done_testing();
