# Rows that a rule moves to a foreign table are not rounded on the other server.
use strict;
use warnings;
use Test::More;
use Winnow 'start_server';

my $node = start_server('moving');
my ($host, $port) = ($node->host, $node->port);
$node->safe_psql('postgres', <<"SQL");
CREATE EXTENSION pg_winnow;
CREATE EXTENSION postgres_fdw;
CREATE SERVER there FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '$host', port '$port', dbname 'postgres');
CREATE USER MAPPING FOR CURRENT_USER SERVER there;
CREATE TABLE kept (price numeric(3, 1));
CREATE FOREIGN TABLE aside (price numeric) SERVER there OPTIONS (table_name 'kept');
CREATE TABLE item (price numeric);
CREATE TABLE landed AS SELECT '1.26' AS price;
SELECT winnow.add_target('item', 'item'), winnow.add_source('item', 'src', origin => 'landed');
SELECT winnow.add_rule('item.src', 10, 'all', type => 'move', move_to => 'aside', filter => 'true');
SQL

my $run = q{SELECT concat(status, ' ', error) FROM winnow.try_run('item')};
like($node->safe_psql('postgres', $run), qr/^failed .*decimal places/, 'a value that the remote column would round fails the run');
$node->safe_psql('postgres', "UPDATE landed SET price = '1.2'; $run");
is($node->safe_psql('postgres', 'TABLE kept'), '1.2', 'one that fits is moved');

done_testing();
