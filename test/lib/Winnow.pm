# What the TAP tests share.
package Winnow;

use strict;
use warnings;
use Exporter 'import';
use PostgreSQL::Test::Cluster;

our @EXPORT_OK = qw(start_server);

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

1;
