# The command leads with the rejects that hold others up, frees those with one fix, and shows a feed's deliveries.
use strict;
use warnings;
use JSON::PP qw(decode_json);
use PostgreSQL::Test::Utils;
use Test::More;
use Winnow qw(start_server run_winnow);

my $node = start_server('root_causes');
local @ENV{qw(PGHOST PGPORT PGDATABASE)} = ($node->host, $node->port, 'postgres');

$node->safe_psql(
	'postgres', q{
CREATE EXTENSION IF NOT EXISTS pg_winnow;
CREATE TABLE firm (id integer PRIMARY KEY, since date);
CREATE TABLE deal (id integer PRIMARY KEY, firm integer REFERENCES firm);
CREATE TABLE item (id integer PRIMARY KEY, deal integer REFERENCES deal);
});
run_winnow("id,since\n1,soon\n", qw(load firm -));
my $deals = run_winnow("id,firm\n1,1\n2,1\n", qw(load deal -));
like($deals->{out}, qr/wait for another:\n +2  for row 1 of firm: since: "soon".*\nNext:/, 'the summary leads with the cause');
like(run_winnow("id,firm\n8,1\n9,9\n", qw(load deal - -n))->{out}, qr/Top reasons:\n +1  firm: "9" /, 'and its reasons leave out the rows that wait');
my $items = decode_json(run_winnow("id,deal\n1,2\n", qw(load item - --json))->{out});
is($items->{causes}[0]{target}, 'firm', 'which is the one at the root, in JSON too');

my $sheet = run_winnow('', qw(rejects firm))->{out} =~ s/,soon,/,2020-01-01,/r;
is(run_winnow($sheet, qw(fix firm -))->{code}, 0, 'the cause is fixed');
is($node->safe_psql('postgres', 'SELECT count(*) FROM deal UNION ALL SELECT count(*) FROM item'),
	"2\n1", 'and the rows that waited load with it, through two tables');

run_winnow("id,firm\n3,1\n", qw(load deal -));
like(run_winnow('', qw(status deal))->{out}, qr/Deliveries:\n.*inserted.*\n(?:-.*\n)?deal .* 2 +0 +0 +0 +2 *\ndeal .* 1 +1 +0 +0 +0 *\n/,
	'status lists the deliveries of the target that it is asked about');
unlike(run_winnow('', 'status')->{out}, qr/Deliveries/, 'and otherwise only unusual ones');

done_testing();
