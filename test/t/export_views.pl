# An export has every view that its definitions read, each before its first use.
use strict;
use warnings;
use Test::More;
use Winnow 'start_server';

my $node = start_server('export_views');
for my $database (qw(first second))
{
	$node->safe_psql('postgres', "CREATE DATABASE $database");
	$node->safe_psql($database, <<'SQL');
CREATE EXTENSION pg_winnow;
CREATE TABLE item (id integer PRIMARY KEY, name text);
CREATE TABLE legacy (id, name) AS SELECT n::text, 'n' || n FROM generate_series(1, 9) AS n;
SQL
}
$node->safe_psql('first', <<'SQL');
SELECT winnow.add_target('item', 'item');
SELECT winnow.add_source('item', 'old', origin => 'legacy');
CREATE VIEW ids AS SELECT id FROM legacy;
CREATE VIEW highest AS SELECT max(id) AS id FROM ids;
SELECT winnow.add_rule('item.old', 10, 'highest', type => 'delete', filter => 'id IN (SELECT id FROM highest)');

CREATE VIEW lowest_staged AS SELECT min(id) AS id FROM st_item_old;
SELECT winnow.add_rule('item.old', 30, 'lowest', type => 'delete', filter => 'id IN (SELECT id FROM lowest_staged)');
SELECT format('CREATE VIEW doomed AS SELECT count(*) AS n FROM %s', view) FROM winnow.rules WHERE name = 'lowest' \gexec
SELECT winnow.add_rule('item.old', 20, 'count', assign => $$name = name || '/' || (SELECT n FROM doomed)$$);

CREATE VIEW suffix AS SELECT '!' AS mark;
SELECT winnow.map('item.old', 'name', 'name || (SELECT mark FROM suffix)');

CREATE VIEW "Allowed" AS SELECT id::integer FROM ids WHERE id <> '2';
CREATE VIEW banned AS SELECT 3 AS id;
SELECT winnow.add_check('item', 'id', 'references', '"Allowed"(id)');
SELECT winnow.add_check('item', 'id', 'expression', 'id NOT IN (SELECT b.id FROM legacy AS l, public.banned b)', name => 'not_banned');

CREATE VIEW unwanted AS SELECT '4' AS id;
CREATE PROCEDURE sr_item_old_040_unwanted_del() LANGUAGE plpgsql AS $$BEGIN DELETE FROM st_item_old AS s USING unwanted AS u WHERE u.id = s.id; END$$;
CREATE VIEW sr_item_old_040_unwanted_del_sel AS SELECT _row FROM st_item_old WHERE id = '4';
SELECT winnow.discover();

CREATE VIEW is_open AS SELECT true AS yes;
CREATE VIEW name AS SELECT 'only its name is that of a column';
SELECT winnow.add_interface('night');
SELECT winnow.add_event('night', 10, 'load', 'run', 'item', condition => '(SELECT yes FROM is_open)');
SQL

my $script = $node->safe_psql('first', q{SELECT winnow.export('night')});
$node->safe_psql('second', $script);
for my $database (qw(first second))
{
	$node->safe_psql($database, q{CALL winnow.run('night')});
	is($node->safe_psql($database, q{SELECT string_agg(name, ' ' ORDER BY id) FROM item}), 'n5/1! n6/1! n7/1! n8/1!',
		"$database: rules, mappings, checks, procedures and events find their views");
}
unlike($script, qr/VIEW public\.name\b/, 'a view that nothing reads is left out');
is($node->safe_psql('second', q{SELECT winnow.export('night')}), $script, 'the copy exports the same script');

done_testing();
