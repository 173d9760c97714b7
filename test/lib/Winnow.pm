# What the TAP tests share.
package Winnow;

use strict;
use warnings;
use Exporter 'import';
use File::Temp;
use IPC::Run;
use PostgreSQL::Test::Cluster;

our @EXPORT_OK = qw(start_server run_winnow);

# Starts a UTF-8 server with these lines added to its settings.
sub start_server
{
	my ($name, @settings) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);

	$node->init(extra => ['--encoding=UTF8']);
	$node->append_conf('postgresql.conf', $_) for @settings;
	$node->start;
	return $node;
}

# Runs the command on some piped input, which it need not read. Gives its output, its messages and its exit status.
sub run_winnow
{
	my ($input, @arguments) = @_;
	my $file = File::Temp->new;

	print {$file} $input;
	close $file or die "cannot write $file: $!";
	IPC::Run::run([ 'sh', '-c', 'cat "$0" 2>/dev/null | winnow "$@"', "$file", @arguments ], '>', \my $out, '2>', \my $err);
	return { code => $? >> 8, out => $out, err => $err };
}

1;
