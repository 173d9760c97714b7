# What the tests on Citus share.
package Citus;

use strict;
use warnings;
use Exporter 'import';
use Test::More;
use Winnow 'start_server';

our @EXPORT_OK = qw(start_cluster);

# Starts a coordinator and two workers, with both extensions. Skips the test if there is no Citus.
sub start_cluster
{
	open my $config, '-|', $ENV{PG_CONFIG} // 'pg_config', '--sharedir' or die "pg_config: $!";
	chomp(my $shared = <$config>);
	close $config;
	plan skip_all => 'Citus is not installed' unless -e "$shared/extension/citus.control";

	my ($coordinator, @workers) = map {
		start_server(
			$_, "shared_preload_libraries = 'citus'", 'citus.enable_statistics_collection = off',
			'citus.shard_count = 4', "citus.node_conninfo = 'sslmode=disable'", 'max_connections = 50',
			'log_statement = none', 'ssl = off')
	} qw(coordinator worker_1 worker_2);

	$_->safe_psql('postgres', sprintf "ALTER SYSTEM SET citus.local_hostname = '%s'; SELECT pg_reload_conf(); CREATE EXTENSION citus", $_->host)
		for $coordinator, @workers;
	$coordinator->safe_psql('postgres', sprintf "SELECT citus_set_coordinator_host('%s', %d)", $coordinator->host, $coordinator->port);
	$coordinator->safe_psql('postgres', sprintf "SELECT citus_add_node('%s', %d)", $_->host, $_->port) for @workers;
	$coordinator->safe_psql('postgres', 'CREATE EXTENSION pg_winnow');
	return ($coordinator, @workers);
}

1;
