# A database that the last release filled keeps its rows and goes on working, both when it is updated in
# place and when its dump is restored by the steps in docs/admin.md.
use strict;
use warnings;
use PostgreSQL::Test::Utils;
use Test::More;
use Winnow 'start_server';
use Winnow::Features qw(use_features row_queries rows_of work_goes_on);
use Winnow::Schema 'schema_difference';

my $release = $ENV{RELEASE_BIN};
plan skip_all => 'this copy lacks the commit of the last release' if !defined $release || !-d $release;

my $folder = PostgreSQL::Test::Utils::tempdir();
my ($node, %views, $shown);
{
	local $ENV{PATH} = "$release:$ENV{PATH}";
	$node = start_server('update', 'max_worker_processes = 0');
	$node->safe_psql('postgres', 'CREATE DATABASE updated');
	is($node->safe_psql('updated', q{CREATE EXTENSION pg_winnow; SELECT extversion FROM pg_extension WHERE extname = 'pg_winnow'}),
		'0.1.0', 'the server starts with the released build');
	use_features($node, 'updated', '0.1.0');
	%views = row_queries($node, 'updated', q{relkind = 'v' AND relname !~ '^_' AND attname <> 'elapsed'});
	# A later version has more built-in codes.
	my $codes = $node->safe_psql('updated', 'SELECT array_agg(code) FROM winnow.error_codes');
	$views{error_codes} =~ s/ORDER BY/WHERE code = ANY ('$codes') ORDER BY/;
	$shown = rows_of($node, 'updated', %views);
	$node->command_ok([ 'pg_dump', '-Fc', '-f', "$folder/shop.dump", 'updated' ], 'the database is dumped');

	# In both targets, a rule that looks across rows has mended the town of a row that is rejected for its score.
	$node->safe_psql('postgres', 'CREATE EXTENSION pg_winnow');
	$node->safe_psql('postgres', <<"SQL") for qw(kept gone);
CREATE TABLE $_ (id integer PRIMARY KEY, town text, score integer);
CREATE TABLE ${_}_in (id, town, score) AS VALUES ('1', 'leeds', '1'), ('2', 'leeds', '2'), ('3', 'leads', 'x');
SELECT winnow.add_target('$_', '$_'), winnow.add_source('$_', 'old', origin => '${_}_in');
CREATE VIEW sr_${_}_old_010_vote_upd_sel AS SELECT _row, (SELECT mode() WITHIN GROUP (ORDER BY town) FROM st_${_}_old) AS town_new FROM st_${_}_old;
SELECT winnow.discover();
SELECT winnow.try_run('$_');
SELECT winnow.fix('$_', '{"score": "3"}', 'phoned', 'true');
SQL
	$node->stop;
}
$node->start;

my $script = q{SELECT md5(pg_read_file(setting || '/extension/pg_winnow--0.1.0.sql')) FROM pg_config WHERE name = 'SHAREDIR'};
my ($released_share) = run_command([ 'sh', '-c', 'find "${0%/install/*}" -name pg_winnow--0.1.0.sql -exec md5sum {} +', $release ]);
like($released_share, qr/^@{[ $node->safe_psql('postgres', $script) ]} /, 'the install script of 0.1.0 is shipped as it was released');

like(($node->psql('updated', q{CALL winnow.run('item')}))[2], qr/ALTER EXTENSION pg_winnow UPDATE/, q{today's build asks for the update});
$node->safe_psql('updated', 'ALTER EXTENSION pg_winnow UPDATE');

$node->safe_psql('postgres', 'CREATE DATABASE fresh');
$node->safe_psql('fresh', 'CREATE EXTENSION pg_winnow');
my ($steps) = slurp_file('docs/admin.md') =~ /^```sh\n(createdb shop\n.*?)^```/ms;
$node->command_ok([ 'sh', '-ec', "cd '$folder'\n$steps" ], q{the manual's steps restore the dump});

for my $database (qw(updated shop))
{
	is(schema_difference($node, $database, 'fresh'), '', "$database: the schema is that of a fresh install");
	is_deeply(rows_of($node, $database, %views), $shown, "$database: every public view reads as before");
	work_goes_on($node, $database);
}

$node->safe_psql('postgres', <<'SQL');
ALTER EXTENSION pg_winnow UPDATE;
INSERT INTO gone_in VALUES ('4', 'leeds', '4');
SELECT winnow.reprocess(name) FROM unnest('{kept,gone,gone}'::text[]) AS name;
SQL
is($node->safe_psql('postgres', 'SELECT town FROM kept WHERE id = 3'), 'leeds', q{a reject of 0.1.0 gets a cross-row rule's value from its unchanged origin});
like($node->safe_psql('postgres', q{SELECT (SELECT count(*) FROM gone), reasons FROM winnow.rejects WHERE target = 'gone' AND state = 'open'}),
	qr/^2\|.*0\.1\.0 did not keep its result/, 'and waits, however often it is reprocessed, if the origin has changed');
is($node->safe_psql('postgres', q{SELECT FROM winnow.try_run('gone'); SELECT town, score FROM gone WHERE id = 3}) =~ s/^\n//r,
	'leeds|3', 'until it is delivered again, when its fix still stands');

done_testing();
