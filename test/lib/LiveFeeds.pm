# Sets up test/t/data/live_feeds.sql, and runs its application beside a test.
package LiveFeeds;

use strict;
use warnings;
use Exporter 'import';
use IPC::Run;
use PostgreSQL::Test::Utils 'slurp_file';

our @EXPORT_OK = qw(add_live_feeds start_application);

sub add_live_feeds
{
	my ($node, $size) = @_;

	$node->safe_psql('postgres', "\\set size $size\n" . slurp_file('test/t/data/live_feeds.sql'));
	return;
}

# Returns once the application has written to each table. Gives a function that ends it, and gives its errors.
sub start_application
{
	my ($node, $contends) = @_;
	my @statements = (
		'INSERT INTO app_is_on DEFAULT VALUES', "CALL app_writes($contends)", "SELECT 'writing'", "CALL application($contends)");
	my ($out, $err) = ('', '');
	my $psql = IPC::Run::start([ 'psql', '-XAtq', '-d', $node->connstr('postgres'), map { ('-c', $_) } @statements ],
		'<', \undef, '>', \$out, '2>', \$err);

	$psql->pump until $out =~ /writing/;
	return sub {
		$node->safe_psql('postgres', 'DELETE FROM app_is_on');
		$psql->finish;
		return $err;
	};
}

1;
