# Loading from and into tables on two other servers.
use strict;
use warnings;
use Test::More;
use Winnow 'start_server';

my $home = start_server('home');
my %remote = map { $_ => start_server($_, "log_statement = 'mod'") } qw(east west);

sub query { my ($sql) = @_; return $home->safe_psql('postgres', $sql); }
sub on_both { my ($sql) = @_; return join ' ', map { $remote{$_}->safe_psql('postgres', $sql) } qw(east west); }
sub stored { return on_both('SELECT count(*) FROM item'); }

# Calls a run, and returns psql's verdict with the status and the counts that were recorded.
sub call
{
	my ($scope, $options) = @_;
	my $status = $home->psql('postgres', "CALL winnow.run('$scope'" . ($options // '') . ')', stderr => \my $messages);
	return ($status ? 'error ' : 'ok ') . query(<<"SQL");
SELECT concat_ws(' ', status, rows_read, rows_rejected, rows_unchanged, rows_loaded, unexplained)
FROM winnow.runs WHERE scope = '$scope' ORDER BY run_id DESC LIMIT 1
SQL
}

sub last_error { return query('SELECT error FROM winnow.runs ORDER BY run_id DESC LIMIT 1'); }

on_both(<<'SQL');
CREATE TABLE item (id integer PRIMARY KEY, name text NOT NULL, price numeric(6, 2) CHECK (price < 500));
CREATE TABLE set_aside (id text, name text);
CREATE TABLE legacy AS
SELECT n::text AS id, ' item ' || n AS name, CASE n WHEN 7 THEN 'free' WHEN 1500 THEN '900' ELSE '1.50' END AS price
FROM generate_series(1, 2000) AS n;
CREATE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql AS
$$BEGIN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(5); RETURN NEW; END$$;
CREATE FUNCTION object() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'not today'; END$$;
CREATE FUNCTION discard() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RETURN NULL; END$$;
SQL
query('CREATE EXTENSION pg_winnow; CREATE EXTENSION postgres_fdw');
for my $name (sort keys %remote)
{
	my ($host, $port) = ($remote{$name}->host, $remote{$name}->port);
	query(<<"SQL");
CREATE SERVER $name FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '$host', port '$port', dbname 'postgres');
CREATE USER MAPPING FOR CURRENT_USER SERVER $name;
CREATE SCHEMA $name;
IMPORT FOREIGN SCHEMA public FROM SERVER $name INTO $name;
SQL
}
query(<<'SQL');
CREATE TABLE item (id integer NOT NULL, name text NOT NULL, price numeric(6, 2)) PARTITION BY RANGE (id);
ALTER TABLE item ATTACH PARTITION east.item FOR VALUES FROM (1) TO (1001);
ALTER TABLE item ATTACH PARTITION west.item FOR VALUES FROM (1001) TO (2000);
SELECT winnow.add_target('item', 'item', key => '{id}'), winnow.add_source('item', 'old', origin => 'east.legacy');
SELECT winnow.add_rule('item.old', 10, 'trim', assign => 'name = btrim(name)');
SQL

is(call('item', ', dry_run => true'), 'ok partial 2000 3 0 1997 0', 'a dry run meets the remote refusals');
is(stored(), '0 0', 'and leaves nothing on the other servers');

$remote{west}->safe_psql('postgres', 'ALTER TABLE item RENAME CONSTRAINT item_price_check TO cheap');
is(call('item'), 'ok partial 2000 3 0 1997 0', 'a foreign origin loads into partitions on two servers');
is(on_both("SELECT count(*) FROM item WHERE name = 'item ' || id"), '999 998', 'each has its own rows, cleaned');
is( query("SELECT string_agg(row_number || ' ' || (reasons::text ~ 'cheap'), ', ' ORDER BY row_number) FROM winnow.rejects WHERE state = 'open'"),
	'7 false, 1500 true, 2000 false',
	'a bad value, a remote constraint and a missing partition each reject one row');
is(call('item'), 'ok partial 2000 3 1997 0 0', 'a second run finds the rows by their key');

$remote{east}->safe_psql('postgres', "UPDATE legacy SET price = '2' WHERE id IN ('7', '8', '1500', '1600'); DELETE FROM legacy WHERE id = '2000'");
query("SELECT winnow.add_target('item', 'item', key => '{id}', mode => 'merge')");
is(call('item'), 'ok succeeded 1999 0 1995 4 0', 'a merge adds and updates remote rows');
is(on_both("SELECT string_agg(id::text, ',' ORDER BY id) FROM item WHERE price = 2"), '7,8 1500,1600', 'just those');

query("SELECT winnow.add_target('item', 'item', key => '{id}', mode => 'replace')");
my $logged = -s $remote{east}->logfile;
is(call('item'), 'ok succeeded 1999 0 0 1999 0', 'a replace empties and fills both servers');
my $inserts = () = PostgreSQL::Test::Utils::slurp_file($remote{east}->logfile, $logged) =~ /INSERT INTO public\.item/g;
is($inserts, 2, 'a thousand rows travel in two statements, with no batch_size set');
$logged = -s $remote{east}->logfile;
query("CALL winnow.run('item'); BEGIN; DELETE FROM item; INSERT INTO item VALUES (1, 'a'), (2, 'b'), (3, 'c'); ROLLBACK");
$inserts = () = PostgreSQL::Test::Utils::slurp_file($remote{east}->logfile, $logged) =~ /INSERT INTO public\.item/g;
is($inserts, 2 + 3, "the session's own statements are not batched afterwards");

on_both('TRUNCATE item');
query("SELECT winnow.add_target('item', 'item', key => '{id}')");
my %fault = (
	'an error' => ['TRIGGER fault BEFORE INSERT ON item', 'object', qr/not today/],
	'a discarded row' => ['TRIGGER fault BEFORE INSERT ON item', 'discard', qr/unexplained/],
	'a lost connection' => ['TRIGGER fault BEFORE INSERT ON item', 'hang_up', qr/connection/]);
for my $name (sort keys %fault)
{
	my ($trigger, $function, $error) = @{ $fault{$name} };
	$remote{west}->safe_psql('postgres', "CREATE OR REPLACE $trigger FOR EACH ROW WHEN (NEW.id = 1700) EXECUTE FUNCTION $function()");
	like(call('item'), qr/^error failed \d+ 0 0 0 /, "$name on one server fails the run");
	like(last_error(), $error, 'with its cause in the log');
	is(stored(), '0 0', 'and nothing is saved on either');
}
$home->psql('postgres', "SELECT winnow.try_run('item')");
is(stored() . query("SELECT string_agg(status, '') FILTER (WHERE status = 'succeeded') FROM (SELECT status FROM winnow.runs ORDER BY run_id DESC LIMIT 1) AS last"),
	'0 0', "a lost connection saves nothing in a caller's transaction either");

$remote{west}->safe_psql('postgres', <<'SQL');
DROP TRIGGER fault ON item;
CREATE CONSTRAINT TRIGGER fault AFTER INSERT ON item INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION object();
SQL
is(call('item'), 'error failed 1999 0 0 0 0', "a server's refusal to commit fails the run");
like(last_error(), qr/could not be committed.*not today/s, 'and is logged');
$remote{west}->safe_psql('postgres', 'DROP TRIGGER fault ON item');
like(call('item'), qr/^ok succeeded 1999 0 (0 1999|1000 999) 0$/, 'the next run loads what is missing');
is(stored(), '1000 999', 'so that every row is there once');

query(<<'SQL');
SELECT winnow.add_target('one', 'west.item', key => '{id}'), winnow.add_source('one', 'old', origin => 'west.legacy');
SELECT winnow.add_rule('one.old', 10, 'low', type => 'move', filter => 'id::integer NOT BETWEEN 1001 AND 1010', move_to => 'east.set_aside');
SELECT winnow.add_rule('one', 10, 'dear', assign => 'price = price * 2');
SQL
on_both('TRUNCATE item');
is(call('one'), 'ok succeeded 2000 0 0 10 0', 'a foreign table is a target, and another takes moved rows');
is(call('one'), 'ok succeeded 2000 0 10 0 0', 'and a second run changes nothing');
is(on_both('SELECT (SELECT count(*) FROM set_aside), sum(price) FROM item'), '1990| 0|30.00', 'the move and the target rule were applied once');

$remote{west}->safe_psql('postgres', <<'SQL');
CREATE TABLE split (id integer, name text) PARTITION BY LIST (id);
CREATE TABLE split_1 PARTITION OF split FOR VALUES IN (1);
CREATE TABLE split_2 PARTITION OF split DEFAULT;
INSERT INTO split VALUES (1, 'one'), (2, 'two');
SQL
query(<<'SQL');
CREATE FOREIGN TABLE split (id integer, name text) SERVER west;
CREATE TABLE news (id, name) AS VALUES (1, 'uno');
SELECT winnow.add_target('split', 'split', key => '{id}', mode => 'merge'), winnow.add_source('split', 'news', origin => 'news');
SQL
like(call('split'), qr/^error failed/, 'a merge into a remote table that has partitions is refused');
is(query("SELECT string_agg(name, ' ' ORDER BY id) FROM split"), 'one two', 'where postgres_fdw would change the wrong rows');

$remote{west}->safe_psql('postgres', <<'SQL');
CREATE TABLE ticket (id integer, name text);
CREATE SEQUENCE tickets START 101;
CREATE FUNCTION number() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.id := nextval('public.tickets'); RETURN NEW; END$$;
CREATE TRIGGER number BEFORE INSERT ON ticket FOR EACH ROW WHEN (NEW.id = 1) EXECUTE FUNCTION number();
SQL
query(<<'SQL');
CREATE FOREIGN TABLE ticket (id integer, name text) SERVER west;
INSERT INTO news VALUES (2, 'dos'), (NULL, 'nada');
SELECT winnow.add_target('ticket', 'ticket', key => '{id}'), winnow.add_source('ticket', 'news', origin => 'news');
SELECT winnow.add_rule('ticket', 10, 'up', assign => 'name = upper(name)');
SQL
is(call('ticket'), 'ok succeeded 3 0 0 3 0', 'a remote trigger may rewrite a key, and a rule a row that has none');
is(call('ticket'), 'ok partial 3 2 1 0 0', 'such rows are refused next time');
is(query("SELECT string_agg(name, ' ' ORDER BY id) FROM ticket"), 'DOS UNO NADA', 'and are there once');

$remote{east}->safe_psql('postgres', 'CREATE TABLE click_log (seq) AS VALUES (10), (20)');
query(<<'SQL');
CREATE FOREIGN TABLE click_log (seq integer) SERVER east;
CREATE TABLE click (seq integer PRIMARY KEY);
SELECT winnow.add_target('click', 'click');
SQL
my $source = q{SELECT winnow.add_source('click', 'log', origin => 'click_log', watermark => 'seq'};
like(($home->psql('postgres', "$source)"))[2], qr/needs an overlap/, 'the watermark of a foreign origin needs an overlap');
query("$source, overlap => '5'); CALL winnow.run('click')");
$remote{east}->safe_psql('postgres', 'INSERT INTO click_log VALUES (17), (30)');
is(call('click'), 'ok succeeded 3 0 1 2 0', 'within which a late row is read');

done_testing();
