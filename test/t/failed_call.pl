# What psql, and the log, show of a top-level CALL.
use strict;
use warnings;
use Test::More;
use Winnow 'start_server';

my $node = start_server('call');

$node->safe_psql('postgres', <<'SQL');
CREATE EXTENSION pg_winnow;
CREATE TABLE first (id integer PRIMARY KEY);
CREATE TABLE second (id integer PRIMARY KEY);
CREATE TABLE input (id) AS VALUES ('1'), ('two');
SELECT winnow.add_target(name, name::regclass, area => 'both'), winnow.add_source(name, 'src', origin => 'input')
FROM unnest('{first,second}'::text[]) AS name;
SQL

sub call
{
	my ($scope) = @_;
	my ($status, undef, $messages) = $node->psql('postgres', "CALL winnow.run('$scope')");
	return ($status, $messages);
}

sub last_run
{
	my ($scope) = @_;
	return $node->safe_psql('postgres',
		"SELECT status, (SELECT count(*) FROM $scope), error FROM winnow.runs WHERE scope = '$scope' ORDER BY run_id DESC LIMIT 1");
}

$node->safe_psql('postgres', "SELECT winnow.add_rule('second.src', 10, 'cast', assign => 'id = id::integer')");
my ($status, $messages) = call('both');
isnt($status, 0, 'a broken rule makes psql exit non-zero');
like($messages, qr/ERROR: .*"cast".*row 2/s, 'with an error that names the rule and the row');
like(last_run('second'), qr/^failed\|0\|.*cast/, 'the failed run is in the log');
is(last_run('first'), 'partial|1|', 'the target before it stays loaded');

($status, $messages) = call('first');
is($status, 0, 'rejects alone leave the exit status at zero');
like($messages, qr/WARNING: /, 'with a warning');

$node->safe_psql('postgres', <<'SQL');
SELECT winnow.set_status('second.src', 'inactive', rule => 'cast');
CREATE FUNCTION object() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'not today'; END$$;
CREATE CONSTRAINT TRIGGER object AFTER INSERT ON second INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION object();
SQL
($status) = call('second');
isnt($status, 0, 'a deferred trigger that raises fails the CALL');
like(last_run('second'), qr/^failed\|0\|.*not today/s, 'and the run is logged as failed');

$node->safe_psql('postgres', "DROP TRIGGER object ON second; SELECT winnow.add_target('second', 'second', max_rejects => '0')");
($status) = call('second');
isnt($status, 0, 'a stopped run fails the CALL');
like(last_run('second'), qr/^stopped\|0\|/, 'and is logged as stopped');

done_testing();
