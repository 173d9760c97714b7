# Each kind of feed, by each way of running it.
use strict;
use warnings;
use Test::More;
use FeedWays 'check_feeds';
use Winnow 'start_server';

my $node = start_server('feed_ways');

$node->safe_psql('postgres', 'CREATE EXTENSION pg_winnow');
check_feeds($node, sub { my ($name, $columns) = @_; return "CREATE TABLE $name ($columns)"; });

done_testing();
