# What a DBA does to a server: a standby and its promotion, other encodings, renames, drops and removal.
use strict;
use warnings;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('primary');
$node->init(allows_streaming => 1, extra => [ '--encoding=UTF8', '--locale=C' ]);
$node->append_conf('postgresql.conf', "client_min_messages = error\nshared_buffers = 16MB\njit = off");
$node->start;

my $database = 'postgres';
sub sql { my ($sql) = @_; return $node->safe_psql($database, $sql); }
sub error { my ($sql) = @_; return ($node->psql($database, $sql))[2]; }
sub run { my ($scope) = @_; return sql("SELECT concat_ws(' ', status, rows_loaded, rows_rejected, error) FROM winnow.try_run('$scope')"); }

sub new_database
{
	my ($name, $encoding) = @_;
	$node->safe_psql('postgres', "CREATE DATABASE $name TEMPLATE template0 ENCODING '$encoding'");
	$database = $name;
	return;
}

# The second row's name has three characters in four bytes of UTF-8; LATIN1 lacks the third's; the fourth is not UTF-8.
my %by_encoding = (
	UTF8 => [ 'partial 3 1', '6162 61c3a462 e282ac' ],
	LATIN1 => [ 'partial 2 2', '6162 61e462' ],
	SQL_ASCII => [ 'partial 2 2', '6162 e282ac' ]);
for my $encoding (sort keys %by_encoding)
{
	new_database(lc $encoding, $encoding);
	sql(<<'SQL');
CREATE EXTENSION pg_winnow;
CREATE TABLE word (id integer PRIMARY KEY, name varchar(3));
SELECT winnow.add_target('word', 'word'), winnow.add_source('word', 'file'), winnow.add_check('word', 'name', 'pattern', '^\S+$');
SELECT winnow.add_batch('word', 'a.csv', 'id,name\0121,ab\0122,a\303\244b\0123,\342\202\254\0124,\344\012');
SQL
	is(run('word'), $by_encoding{$encoding}[0], "$encoding: what the database cannot hold is rejected");
	is(sql("SELECT string_agg(encode(convert_to(name, '$encoding'), 'hex'), ' ' ORDER BY id) FROM word"),
		$by_encoding{$encoding}[1], "$encoding: the rest is stored in its encoding");
	sql(<<"SQL");
CREATE TABLE legacy AS SELECT '5' AS id, convert_from('\\xe4e4', 'LATIN1') AS name
UNION ALL SELECT repeat(convert_from('\\xe4', 'LATIN1'), 300), 'x';
SELECT winnow.add_source('word', 'table', origin => 'legacy');
SQL
	is(run('word.table'), 'partial 1 1', "$encoding: a pattern judges a table's accented text");
	is(sql(<<'SQL'), { UTF8 => 3, LATIN1 => 2, SQL_ASCII => 1 }->{$encoding} . '|3', "$encoding: a JSON escape that it cannot hold costs only its record");
SELECT count(record), count(*) FROM winnow.read_file(convert_to('[{"n": "\u20ac"}, {"n": "\u00e9"}, {"n": "\u0041"}]', 'UTF8'));
SQL
	is(error(<<'SQL'), '', "$encoding: the record of it can be read");
SELECT length(r::text) FROM winnow.rejects AS r;
SELECT length(winnow.report(run_id)), length(winnow.validation_results(run_id)::text) FROM winnow.runs;
SELECT length(winnow.export('word')), (SELECT count(*) FROM winnow.profile('legacy'));
SQL
}

new_database('shop', 'UTF8');
my $feeds = slurp_file('test/t/data/feeds.sql');
sql("CREATE ROLE loader; GRANT CREATE ON SCHEMA public TO loader;"
	  . $feeds =~ s/(CREATE EXTENSION pg_winnow;)/$1 GRANT USAGE ON SCHEMA winnow TO loader; SET ROLE loader;/r
	  . "CALL deliver(100); CALL send(100); CALL winnow.run('shop'); CALL send(100);");

$node->backup('copy');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'copy', has_streaming => 1);
$standby->start;
sql("CALL mend('line')");
$node->wait_for_catchup($standby);
{
	my $primary = $node;
	my $read_all = <<'SQL';
SELECT format('SELECT %L, count(*) FROM winnow.%I', relname, relname) FROM pg_class
WHERE relnamespace = 'winnow'::regnamespace AND relkind = 'v' AND relname !~ '^_' ORDER BY 1 \gexec
SELECT length(winnow.report(min(run_id))) > 0 FROM winnow.runs;
SELECT failed FROM winnow.check_table('item_in', '[{"path": "cents", "kind": "type", "value": "integer"}]');
SQL
	my $expected = sql($read_all);

	$node = $standby;
	is(sql($read_all), $expected, 'a standby shows every view and the report, and checks a table');
	like(error("CALL winnow.run('shop')"), qr/read-only|recovery/, 'it refuses a run');
	$standby->promote;
	is(run('shop'), 'partial 98 4', 'promoted, it loads the pending batch and nothing twice');
	sql("CALL mend('shop'); SELECT winnow.reprocess('shop')");
	is(sql('TABLE problems; TABLE unfinished'), '', 'and its rejects reprocess');
	$standby->stop;
	$node = $primary;
}

for my $case (
	[ 'TABLE item', 'item' ], [ 'TABLE item_in', 'item_in' ], [ 'TABLE scrap', 'scrap' ], [ 'TABLE st_item_old', 'st_item_old' ],
	[ 'VIEW sr_item_old_010_tens_upd_sel', 'sr_item_old_010_tens_upd_sel' ], [ 'SCHEMA public', 'public' ])
{
	my ($object, $name) = @$case;
	my ($kind) = split / /, $object;

	sql("ALTER $object RENAME TO renamed");
	like(run('item'), qr/^failed .*$name/, "with $object renamed, the run fails and names it");
	is(error('TABLE winnow.targets; TABLE winnow.sources; TABLE winnow.rules; TABLE winnow.mappings'), '', 'the definitions still show');
	sql("ALTER $kind renamed RENAME TO $name");
	is(run('item'), 'partial 0 2', 'renamed back, it runs');
}

sql("ALTER TABLE item RENAME TO article; SELECT winnow.alter_target('item', relation => 'article');");
is(run('item'), 'partial 0 2', 'alter_target follows a renamed table');
sql("ALTER TABLE article RENAME TO item; SELECT winnow.alter_target('item', relation => 'item'); ALTER ROLE loader RENAME TO feeder");
is(run('item') . sql("SELECT owner FROM winnow.targets WHERE name = 'item'"), 'partial 0 2feeder', 'a renamed role keeps what it owns');

sql('CREATE TABLE copy AS TABLE item_in; ALTER TABLE copy OWNER TO feeder; DROP TABLE item_in CASCADE');
like(run('item'), qr/^failed .*item_in/, 'with its origin dropped, the run fails and names it');
sql('ALTER TABLE copy RENAME TO item_in');
is(run('item'), 'partial 0 2', 'a new table of that name takes its place');

sql("CREATE ROLE leaver; SELECT winnow.grant_duty('reviewer', 'leaver', 'feeder'); DROP ROLE leaver");
my ($dump) = run_command([ 'pg_dump', '-d', $node->connstr($database) ]);
like($dump, qr/^COPY winnow\._duty .*\n\\\.$/m, 'a dropped role\'s duty is not dumped');

my $tables = 'SELECT (SELECT count(*) FROM item), (SELECT count(*) FROM line), (SELECT count(*) FROM item_in), (SELECT count(*) FROM scrap)';
sql('DROP EXTENSION pg_winnow CASCADE');
is(sql($tables), '97|98|100|1', 'DROP EXTENSION leaves the users\' tables');
sql('DROP SCHEMA IF EXISTS winnow; CREATE EXTENSION pg_winnow');
sql(<<'SQL');
GRANT USAGE ON SCHEMA winnow TO feeder;
SET ROLE feeder;
SELECT winnow.add_target('item', 'item'), winnow.add_source('item', 'old', origin => 'item_in');
SELECT winnow.add_rule('item.old', 10, 'tens', assign => $$cents = cents || '1'$$);
SQL
is(run('item'), 'partial 1 2', 'installed again, the same names can be registered over what was left');

sql('DROP OWNED BY feeder CASCADE; DROP ROLE feeder');
my ($cure) = error("SELECT winnow.drop_target('item')") =~ /(winnow\.reassign_owned\('\d+', )/;
sql("SELECT $cure current_user::regrole); SELECT winnow.drop_target('item')");
is(sql('SELECT count(*) FROM winnow.targets'), 0, 'the target of a role that is gone can be dropped, as the hint says');

done_testing();
