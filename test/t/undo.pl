# Undo from the command, after a dump and restore, and through postgres_fdw.
use strict;
use warnings;
use JSON::PP qw(decode_json);
use PostgreSQL::Test::Utils;
use Test::More;
use Winnow qw(start_server run_winnow);

my $node = start_server('undo');
my $folder = PostgreSQL::Test::Utils::tempdir;
local @ENV{qw(PGHOST PGPORT PGDATABASE)} = ($node->host, $node->port, 'postgres');

sub sql { my ($query, $database) = @_; return $node->safe_psql($database // 'postgres', "SET client_min_messages = error; $query"); }
sub rows { my ($table, $database) = @_; return sql("SELECT string_agg(r::text, ' ' ORDER BY r) FROM $table AS r", $database); }
sub winnow { my @arguments = @_; return run_winnow('', @arguments); }

sub undo_last
{
	my ($scope, $database) = @_;
	return sql("SELECT concat_ws(' ', rows_removed, rows_updated, rows_inserted) FROM winnow.undo((SELECT max(run_id) FROM winnow.runs "
		  . "WHERE scope = '$scope' AND kind <> 'undo' AND undone_by IS NULL))", $database);
}

# The command.
sql('CREATE EXTENSION pg_winnow; CREATE TABLE beer (id integer PRIMARY KEY, name text)');
like(winnow('undo')->{err}, qr/you have no run to undo/, 'with no runs, the command says so');
append_to_file("$folder/beers.csv", "id,name\n1,Pils\n2,Bock\nx,Ale\n");
winnow('load', 'beer', "$folder/beers.csv");
like(winnow(qw(undo beer --dry-run))->{out}, qr/^This would undo run 1 of "beer.file", but nothing was changed.*beer +2 +0 +0/s, 'a dry run tells');
is(rows('beer'), '(1,Pils) (2,Bock)', 'and changes nothing');
sql("UPDATE beer SET name = 'Stout' WHERE id = 2");
my $refused = winnow(qw(undo 1));
like("$refused->{code} $refused->{err}", qr/^1 .*run 1 cannot be undone.*\(id\)=\(2\)/s, 'a refusal names the row');
sql("UPDATE beer SET name = 'Bock' WHERE id = 2");
like(winnow('undo')->{out}, qr/^Undid run 1 of "beer.file", as run \d+.*1 reject is closed.*1 file can be loaded again/s, 'the last run is undone');
like(winnow(qw(status beer))->{out}, qr/^beer +\S+ +\d+ +undo /m, 'the status shows that');
like(winnow(qw(undo beer))->{err}, qr/"beer" has no run to undo/, 'nothing is left to undo');
like(winnow(qw(undo wine))->{err}, qr/wine/, 'an unknown scope is named');
is(winnow('load', 'beer', "$folder/beers.csv")->{code} . rows('beer'), '3(1,Pils) (2,Bock)', 'the file loads again');
is(decode_json(winnow(qw(undo --json beer))->{out})->{targets}[0]{removed}, 2, 'the outcome as JSON');

# A collected file.
utime time - 60, time - 60, "$folder/beers.csv";
my $collect = "SELECT count(*) FROM winnow.collect('beer.file', '$folder', '*.csv')";
sql("$collect; CALL winnow.run('beer')");
undo_last('beer');
is(sql($collect), 1, 'a file that was collected is collected again');

# A restore gives types other OIDs, and rows other places and bytes.
sql(<<'SQL');
CREATE TYPE mood AS ENUM ('sad', 'ok');
CREATE TABLE diary (id integer PRIMARY KEY, gone text, moods mood[], cost numeric, price numeric(8, 2), at timestamptz, entry text);
ALTER TABLE diary DROP gone;
INSERT INTO diary VALUES (1, '{sad}', 1.50, 1, '2024-01-01 12:00+02', repeat('dear ', 5000)), (2, '{}', NULL, 2, NULL, 'é');
CREATE TABLE diary_in (id, moods, cost, price, at, entry) AS
VALUES ('1', '{ok,sad}', '0.000', '-0', '2024-06-01 00:00', 'short'), ('3', '{ok}', '001e3', '12.3', NULL, repeat('diary ', 5000)),
       ('4', NULL, '-120000.0100', '0.01', NULL, NULL);
SELECT winnow.add_target('diary', 'diary', mode => 'sync'), winnow.add_source('diary', 'src', origin => 'diary_in');
SQL
my $before = rows('diary');
sql("CALL winnow.run('diary')");
sql('CREATE DATABASE restored');
$node->command_ok([ 'pg_dump', '-Fc', '-f', "$folder/dump", 'postgres' ], 'a dump');
$node->command_ok([ 'pg_restore', '--exit-on-error', '-d', 'restored', "$folder/dump" ], 'is restored');
is(undo_last('diary', 'restored'), '2 1 1', 'and its last run can be undone');
is(rows('diary', 'restored'), $before, 'to the same rows');

# A foreign table.
sql('CREATE DATABASE remote');
sql("CREATE TABLE item (id integer PRIMARY KEY, name text, made integer DEFAULT 7); INSERT INTO item VALUES (1, 'a'), (2, 'b'), (3, 'c')", 'remote');
sql(sprintf <<'SQL', $node->host, $node->port);
CREATE EXTENSION postgres_fdw;
CREATE SERVER remote FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '%s', port '%d', dbname 'remote');
CREATE USER MAPPING FOR CURRENT_USER SERVER remote;
IMPORT FOREIGN SCHEMA public FROM SERVER remote INTO public;
CREATE TABLE item_in (id, name) AS VALUES (1, 'A'), (3, 'c'), (4, 'd');
SELECT winnow.add_target('item', 'item', mode => 'sync', key => '{id}'), winnow.add_source('item', 'src', origin => 'item_in');
SQL
for my $case ([ sync => '1 1 1' ], [ merge => '1 1 0' ], [ replace => '3 0 3' ])
{
	sql("SELECT winnow.alter_target('item', mode => '$case->[0]'); CALL winnow.run('item')");
	is(undo_last('item') . ' ' . rows('item', 'remote'), "$case->[1] (1,a,7) (2,b,7) (3,c,7)", "$case->[0] is undone on another server");
}
sql("CALL winnow.run('item')");
sql('UPDATE item SET made = 8 WHERE id = 4', 'remote');
like(winnow(qw(undo item))->{err}, qr/1 of its rows in public.item has been changed/, 'a change there is seen');
is(rows('item', 'remote'), '(1,A,7) (3,c,7) (4,d,8)', 'and nothing is undone');
sql('UPDATE item SET made = 7; CREATE TABLE part (item integer REFERENCES item ON DELETE CASCADE); INSERT INTO part VALUES (4)', 'remote');
like(winnow(qw(undo item))->{err}, qr/remote foreign key "part_item_fkey" would cascade/, 'nothing cascades there');

# A rehearsal with files.
sql('CREATE TABLE cask (id integer PRIMARY KEY)');
is(run_winnow("id\n1\n2\n", qw(load --queue cask))->{out} . rows('cask'), "cask.file: 1 file queued\n", 'a file can wait for a run');
is(run_winnow("id\n3\n", qw(load --queue --dry-run cask))->{code}, 2, 'but not for a dry run of its own');
winnow(qw(run cask));
like(winnow(qw(undo cask --requeue))->{out} . rows('cask'), qr/1 file is queued again.\n\z/, 'an undo can queue it again');
winnow(qw(run cask));
is(rows('cask'), '(1) (2)', 'for the next run');

# More rows than a block or a window holds, in another order than they were loaded in.
sql(<<'SQL');
CREATE TABLE big (id integer PRIMARY KEY, v text);
CREATE VIEW big_in AS SELECT n AS id, md5(n::text) AS v FROM generate_series(1, 40000) AS n;
SELECT winnow.add_target('big', 'big'), winnow.add_source('big', 'src', origin => 'big_in');
CALL winnow.run('big');
INSERT INTO big VALUES (0, 'not loaded');
CREATE INDEX big_v ON big (v);
CLUSTER big USING big_v;
SQL
is(undo_last('big') . ' ' . rows('big'), '40000 0 0 (0,"not loaded")', 'a table that has been sorted since');

done_testing();
