# The demo runs, and its figures are those that its two files should give.
use strict;
use warnings;
use Test::More;
use Winnow 'start_server';

my $node = start_server('demo');

$node->command_checks_all(
	[ 'env', '--chdir=demo', 'psql', '-Xq', '-d', 'postgres', '-f', 'demo.sql' ],
	0, [qr{Reconciliation.*lost_books.*Rejects.*03/04/2021}s],
	[], 'the demo prints its reconciliation and rejects');
is( $node->safe_psql(
		'postgres', q{SELECT scope, rows_read, rows_deleted, rows_moved, rows_rejected, rows_loaded
		              FROM winnow.runs WHERE scope <> 'library' AND NOT dry_run ORDER BY run_id}),
	"member|14|2|0|4|8\nloan|16|2|2|3|9",
	'members load before loans, with the right counts');
$node->command_like([ 'winnow', 'report', '-d', 'postgres', 'library' ], qr{All <data value="30">}, 'its page accounts for all rows');

done_testing();
