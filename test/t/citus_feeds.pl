# Each kind of feed, by each way of running it, into distributed tables.
use strict;
use warnings;
use Test::More;
use Citus 'start_cluster';
use FeedWays 'check_feeds';

my ($coordinator) = start_cluster();

check_feeds($coordinator, sub { my ($name, $columns) = @_; return "CREATE TABLE $name ($columns); SELECT create_distributed_table('$name', 'id')"; });

done_testing();
