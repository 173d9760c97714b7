# winnow export rebuilds a scope in another database, and winnow report writes its page.
use strict;
use warnings;
use PostgreSQL::Test::Utils;
use Test::More;
use Winnow 'start_server';

my $node = start_server('export');
my $folder = PostgreSQL::Test::Utils::tempdir();

my $tables = <<'SQL';
CREATE EXTENSION pg_winnow;
CREATE SCHEMA "Old shop";
CREATE TABLE "Old shop"."Or""der" (id text, "Qty" text, land text, note text, day text);
INSERT INTO "Old shop"."Or""der" VALUES ('1', ' 2', 'Eire', 'a', '2020-01-02'), ('1', '2', 'Eire', 'a', NULL),
    ('2', '0', 'it''s \ $$', 'b', NULL), ('3', '5', 'Mars', 'c', NULL), ('4', '-1', 'Eire', 'old', NULL);
CREATE TABLE sale (id integer PRIMARY KEY, qty integer, land text, note text, day date);
CREATE TABLE line (id integer PRIMARY KEY);
CREATE TABLE attic (id text);
SQL
for my $database ('first', 'second')
{
	$node->safe_psql('postgres', "CREATE DATABASE $database");
	$node->safe_psql($database, $tables);
}

$node->safe_psql('first', <<'SQL');
SET search_path = public, "Old shop";
SET TimeZone = 'Asia/Tokyo';
SELECT winnow.add_error_code('late', 'It came too late'), winnow.add_error_profile('usual', '{name}', retention => '3 days');
SELECT winnow.add_value_map('land', $j${"Eire": "IE", "it's \\ $$": null}$j$, 'Countries');
SELECT winnow.add_target('sale', 'sale', 'merge', 'shop', totals => '{qty}', max_rejects => '90%', description => E'two\nlines: :x');
SELECT winnow.add_source('sale', 'old', '"Or""der"', options => '{"date_order": "dmy"}');
SELECT winnow.add_source('sale', 'spare', columns => '{id,"a, b"}', error_profile => 'usual');
SELECT winnow.add_rule('sale.spare', 10, 'trim', assign => 'id = trim(id)'), winnow.set_status('sale.spare', 'inactive');
SELECT winnow.add_target('line', 'line', area => 'shop'), winnow.add_source('line', 'later');
SELECT winnow.map('sale.old', 'land', value_map => 'land'), winnow.map('sale.old', 'note', comment => 'Ends in $');
SELECT winnow.add_rule('sale.old', 10, 'trim', assign => $$"Qty" = regexp_replace("Qty", '\s', '')$$, time_limit => '90 s');
SELECT winnow.add_rule('sale.old', 20, 'attic', 'move', filter => $$note = 'old'$$, move_to => 'attic', status => 'development');
SELECT winnow.add_rule('sale', 10, 'double', assign => 'qty = qty * 2');
CREATE VIEW numbered AS SELECT _row, row_number() OVER (PARTITION BY id ORDER BY _row) AS n FROM st_sale_old;
CREATE VIEW sr_sale_old_030_twins_del_sel WITH (security_barrier) AS SELECT _row FROM numbered WHERE n > 1;
CREATE PROCEDURE sr_sale_old_040_day_man() LANGUAGE sql AS $$UPDATE st_sale_old SET day = '1/2/2003' WHERE day IS NULL$$;
CREATE VIEW tv_sale_010_huge_val AS SELECT id FROM sale WHERE qty > 100;
CREATE VIEW tv_sale_irish_sel AS SELECT id FROM sale WHERE land = 'IE';
SELECT winnow.discover();
SELECT winnow.add_check('sale', 'qty', 'minimum', '1', severity => 'warning'), winnow.add_audit('sale.old', 'trims', rule => 'trim', sample => '5%');
SELECT winnow.add_interface('nightly', 'sales'), winnow.add_contact('sales', 'sales@example.org');
SELECT winnow.add_plugin('ping', '{/bin/true,hush}'), winnow.add_event('nightly', 30, 'ping', 'external', 'ping');
SELECT winnow.add_event('nightly', 10, 'load', 'run', 'shop', on_failure => 'tell'),
       winnow.add_event('nightly', 20, 'tell', 'call', 'SELECT 1', condition => 'true');
SQL

sub export
{
	my ($database, $scope) = @_;
	my ($script) = run_command([ 'winnow', 'export', '-d', $node->connstr($database), $scope ]);
	return $script;
}

sub outcome
{
	my ($database) = @_;
	return $node->safe_psql($database, <<'SQL');
SELECT status, rows_deleted, rows_moved, rows_rejected, rows_loaded FROM winnow.try_run('shop');
SELECT * FROM sale ORDER BY id;
SQL
}

$node->command_ok([ 'winnow', 'export', '-d', 'first', '-o', "$folder/nightly.sql", 'nightly' ], 'an interface is exported');
$node->command_ok([ 'psql', '-Xq', '-d', 'second', '-f', "$folder/nightly.sql" ], "its script runs in another database, time $_")
  for 1, 2;
my $script = export('first', 'nightly');
like($script, qr/add_event.*COMMIT/s, 'the script has the events');
is(export('second', 'nightly'), $script, 'the other database exports the same text');
is(outcome($_), "partial|1|1|1|2\n1|4|IE||2020-01-02\n2|0|||2003-02-01", "the $_ database loads the right rows") for 'first', 'second';
my $hash = 'SELECT DISTINCT definitions_hash FROM winnow.checksums';
is($node->safe_psql('second', $hash), $node->safe_psql('first', $hash), 'under definitions with the same hash');
{
	local $ENV{PGOPTIONS} = '-c DateStyle=German -c IntervalStyle=iso_8601 -c search_path=pg_catalog';
	is(export('first', 'nightly'), $script, 'neither a run nor the settings change the script');
}
$node->safe_psql('first', "INSERT INTO vm_land VALUES ('Mars', 'MA'); CALL winnow.run('shop')");
is($node->safe_psql('first', "SELECT count(*) FROM ($hash) AS h"), 2, 'a new entry in a value map changes the hash');
unlike(export('first', 'sale.spare'), qr/sale[._]old|'line'/, 'a source is exported without the others');

$node->safe_psql('second', <<'SQL');
CREATE ROLE clerk;
GRANT USAGE ON SCHEMA winnow TO clerk;
GRANT CREATE ON SCHEMA public TO clerk;
CREATE VIEW shared AS SELECT 1 AS id;
GRANT SELECT ON shared TO clerk;
SET ROLE clerk;
CREATE TABLE desk (id text);
CREATE VIEW tv_desk_all_sel AS TABLE shared;
SELECT winnow.add_target('desk', 'desk'), winnow.add_source('desk', 'in', columns => '{id}'), winnow.add_audit('desk', 'all', 'tv_desk_all_sel'),
       winnow.add_value_map('who', '{}'), winnow.map('desk.in', 'id', value_map => 'who');
ALTER TABLE vm_who RENAME TO old_who;
CREATE VIEW vm_who AS SELECT text 'reader' AS legacy, current_user::text AS target;
SQL
my $desk = export('second', 'desk');
like($desk, qr/"reader": "clerk"/, 'a value map is read as its owner, whoever exports');
like($desk, qr/\A(?!.*VIEW public\.shared).*VIEW public\.tv_desk_all_sel/s, 'the owner has its own views made, and no others');
like($script, qr/hush/, 'a superuser gets the commands of plugins');

# Decisions made in a rehearsal hold in production, which may have another encoding.
$node->safe_psql('postgres', "CREATE DATABASE $_") for 'test', "live ENCODING LATIN1 LOCALE 'C' TEMPLATE template0";
$node->safe_psql($_, <<'SQL') for 'test', 'live';
CREATE EXTENSION pg_winnow;
CREATE TABLE town (id integer PRIMARY KEY, name text NOT NULL, size integer);
CREATE TABLE old_town (id, name, size) AS VALUES ('1', NULL, 'big'), ('2', 'B', 'x'), ('3', 'C', '3'), ('3', 'C', '3'), ('4', 'D', 'y');
SQL
my $file = q{SELECT winnow.add_batch('town.file', 'a.csv', E'id,name,size\n7,G\n8,H,8\n');};
$node->safe_psql('test', <<'SQL' . $file . <<'SQL');
SELECT winnow.add_target('town', 'town'), winnow.add_source('town', 'old', 'old_town'), winnow.add_source('town', 'file', columns => '{id,name,size}');
SELECT winnow.add_rule('town.old', 10, 'extra', 'insert', assign => $$id = 'none'$$),
       winnow.add_rule('town.old', 20, 'spare', 'insert', assign => $$id = '9'$$);
SQL
CALL winnow.run('town', dry_run => true);
SELECT winnow.fix('town.old', jsonb_build_object('name', 'K' || chr(246) || 'ln', 'size', NULL), 'it''s $$ on the map', 'row_number = 1');
SELECT winnow.write_off('town.old', 'gone', 'row_number IN (2, 4, 6)');
SELECT winnow.fix(reject_id, '{"id": "7", "name": "G"}', 'cut short') FROM winnow.rejects WHERE source = 'file';
SELECT winnow.fix(reject_id, '{"name": "I"}', 'added bare') FROM winnow.rejects WHERE (source, row_number) = ('old', 7);
SQL

sub deploy
{
	$node->command_ok([ 'winnow', 'export', '-d', 'test', '-o', "$folder/town.sql", 'town' ], 'a target with corrections is exported');
	$node->command_ok([ 'psql', '-Xq', '-d', 'live', '-f', "$folder/town.sql" ], 'and its script runs');
	return;
}

deploy() for 1, 2;
my $standing = "SELECT count(*), count(first_made) FROM winnow.corrections WHERE state = 'standing'";
is($node->safe_psql('live', $standing), '8|8', 'each correction arrives once, with who first made it');
is(export('live', 'town'), export('test', 'town'), 'and is exported again as it came');
$node->safe_psql('test', q{SELECT winnow.fix('town.old', '{"size": "1"}', 'counted', 'row_number = 1')});
deploy();
is($node->safe_psql('live', $standing), '8|8', 'a later fix replaces the earlier one there too');
is($node->safe_psql('live', $file . <<'SQL') =~ s/^\d+\n//r, "5|3|1\n1|4|1\n3|1|3\n7|1|\n8|1|8\n9|1|", 'production loads as the rehearsal would');
SELECT rows_loaded, rows_deleted, rows_rejected FROM winnow.try_run('town');
SELECT id, length(name), size FROM town ORDER BY id;
SQL
{
	local $ENV{PGCLIENTENCODING} = 'SQL_ASCII';
	like($node->safe_psql('live', 'SELECT winnow.report(1)'), qr/K&#246;ln/, 'a client that takes bytes as they are gets a page that is valid UTF-8');
}
my ($redacted) = run_command([ 'winnow', 'export', '-d', $node->connstr('test'), '--redact', 'town' ]);
like($redacted, qr/\A(?!.*add_corrections).*are left out/s, 'a redacted script has no rows');
like($node->safe_psql('first', "SELECT winnow.export('nightly', redact => true)"), qr/\A(?!.*hush).*plugin "ping"/s, 'and no command');
for my $bad ('{}', '[1]', '[[1]]', '[[{"row": 1, "why": "a"}]]', '[[{"row": 1, "why": "a", "record": "b", "paths": [null]}]]')
{
	my (undef, undef, $error) = $node->psql('live', "SELECT winnow.add_corrections('town.old', '$bad')");
	like($error, qr/as winnow.export wrote it/, "$bad is refused");
}

$node->command_like([ 'winnow', 'report', '-d', 'first' ], qr{<h1>shop</h1>}, 'report writes the last run');
$node->command_like([ 'winnow', 'report', '-d', 'first', 'sale' ], qr{<h1>sale</h1>}, 'or the last of a scope');
$node->command_ok([ 'winnow', 'report', '-d', 'first', '1', '-o', "$folder/page.html" ], 'or one by its number, to a file');
$node->command_checks_all([ 'winnow', 'report', '-d', 'first', '99', '-o', "$folder/page.html" ],
	1, [], [qr/you have no run 99/], 'a run that is not there is an error');
like(slurp_file("$folder/page.html"), qr{run 1 .*</html>\n\z}s, 'which leaves the file as it was');

done_testing();
