# Each kind of feed, by each way of running it, through postgres_fdw.
use strict;
use warnings;
use Test::More;
use FeedWays 'check_feeds';
use Winnow 'start_server';

my $node = start_server('foreign_feeds');

$node->safe_psql('postgres', sprintf <<'SQL', $node->host, $node->port);
CREATE DATABASE far;
CREATE EXTENSION pg_winnow;
CREATE EXTENSION postgres_fdw;
CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '%s', port '%d', dbname 'far');
CREATE USER MAPPING FOR CURRENT_USER SERVER far;
SQL
check_feeds(
	$node,
	sub {
		my ($name, $columns) = @_;

		$node->safe_psql('far', "CREATE TABLE $name ($columns)");
		return "IMPORT FOREIGN SCHEMA public LIMIT TO ($name) FROM SERVER far INTO public";
	});

done_testing();
