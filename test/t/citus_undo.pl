# Undo of runs into Citus's tables.
use strict;
use warnings;
use Test::More;
use Citus 'start_cluster';

my ($coordinator) = start_cluster();

sub query { my ($sql) = @_; return $coordinator->safe_psql('postgres', "SET client_min_messages = error; $sql"); }
sub rows { my ($table) = @_; return query("SELECT string_agg(r::text, ' ' ORDER BY r::text) FROM $table AS r"); }

# Undoes a scope's last run, and returns the rows removed, updated and inserted, or the error.
sub undo
{
	my ($scope) = @_;
	my (undef, $out, $error) = $coordinator->psql('postgres',
		"SELECT concat_ws(' ', rows_removed, rows_updated, rows_inserted) FROM winnow.undo((SELECT max(run_id) FROM winnow.runs "
		  . "WHERE scope = '$scope' AND kind <> 'undo' AND undone_by IS NULL))");
	return $out || $error;
}

query(<<'SQL');
CREATE TABLE shop (id integer PRIMARY KEY, name text, opened date);
CREATE TABLE sale (shop integer, n integer);
CREATE TABLE shop_in (id, name) AS VALUES (1, 'A'), (3, 'c'), (4, 'd');
CREATE TABLE sale_in (shop, n) AS VALUES (4, 1), (4, 1);
SELECT create_distributed_table('shop', 'id'), create_distributed_table('sale', 'shop');
ALTER TABLE sale ADD FOREIGN KEY (shop) REFERENCES shop ON DELETE CASCADE;
INSERT INTO shop VALUES (1, 'a', '2020-01-01'), (2, 'b', NULL), (3, 'c', NULL);
SELECT winnow.add_target('shop', 'shop', mode => 'sync', area => 'chain'), winnow.add_source('shop', 'src', origin => 'shop_in');
SELECT winnow.add_rule('shop', 10, 'open', assign => $$opened = '2024-01-01'$$, filter => 'opened IS NULL');
SELECT winnow.add_target('sale', 'sale', mode => 'append', area => 'chain'), winnow.add_source('sale', 'src', origin => 'sale_in');
CALL winnow.run('chain');
SQL
like(undo('shop'), qr/2 rows of public.sale refer to rows/, 'nothing cascades');
query("UPDATE shop SET name = 'D' WHERE id = 4");
like(undo('chain'), qr/1 of its rows in public.shop has been changed.*\(id\)=\(4\)/s, 'a changed row is named');
query("UPDATE shop SET name = 'd' WHERE id = 4");
is(undo('chain'), '3 1 1', 'a run through the coordinator is undone');
is(rows('shop') . rows('sale'), '(1,a,2020-01-01) (2,b,) (3,c,)', 'to the rows that there were');

query("CALL winnow.run('chain'); CALL winnow.run('sale')");
like(undo('sale'), qr/equal rows, which Citus cannot tell apart/, 'equal rows of which some must stay are refused');

query(<<'SQL');
CREATE TABLE part (id integer PRIMARY KEY);
CREATE TABLE part_in (id integer);
SELECT create_distributed_table('part', 'id'), create_distributed_table('part_in', 'id');
INSERT INTO part_in VALUES (1), (2);
SELECT winnow.add_target('part', 'part'), winnow.add_source('part', 'src', origin => 'part_in');
CALL winnow.run('part');
SQL
like(undo('part'), qr/loaded on Citus's workers, which keep no journal/, 'and so is a run on the workers');

done_testing();
