# The demo runs, and its figures are those that its files should give.
use strict;
use warnings;
use Test::More;
use Winnow 'start_server';

my $node = start_server('demo');

$node->command_checks_all(
	[ 'env', '--chdir=demo', 'psql', '-Xq', '-d', 'postgres', '-f', 'demo.sql' ],
	0, [qr{Reconciliation.*lost_books.*Matches.*web wenli.*Rejects.*03/04/2021}s],
	[], 'the demo prints its reconciliation and rejects');
is( $node->safe_psql(
		'postgres', q{SELECT scope, rows_read, rows_deleted, rows_moved, rows_merged, rows_rejected, rows_loaded FROM winnow.runs
		              WHERE scope <> 'library' AND kind <> 'undo' AND undone_by IS NULL ORDER BY run_id}),
	"member|17|2|0|2|3|10\nloan|17|2|2|0|3|10",
	'after the first load is undone, members load before loans, with the right counts');
is( $node->safe_psql(
		'postgres', q{SELECT string_agg(title, ', ' ORDER BY title) FROM loan JOIN member ON member.id = member_id WHERE name = 'Amara Nwosu'}),
	'Emma, Middlemarch, The Moonstone',
	'the loans of both her cards find one member');
$node->command_like([ 'winnow', 'report', '-d', 'postgres', 'library' ], qr{All <data value="34">}, 'its page accounts for all rows');

done_testing();
