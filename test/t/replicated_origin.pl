# A watermark on a table that logical replication fills, where a low number can arrive after a higher one.
use strict;
use warnings;
use Test::More;
use Winnow qw(start_server);

my $node = start_server('replicated', 'wal_level = logical', 'max_wal_senders = 4', 'max_prepared_transactions = 1');
my $publisher = $node->connstr('shop') =~ s/'/''/gr;

sub sql { my ($query, $database) = @_; return $node->safe_psql($database // 'postgres', "SET client_min_messages = error; $query"); }

# Waits until so many rows have been replicated, runs the target, and gives what it holds.
sub load_after
{
	my ($count) = @_;
	$node->poll_query_until('postgres', "SELECT count(*) = $count FROM click_log") or BAIL_OUT('the rows were not replicated');
	return sql("SELECT FROM winnow.try_run('click'); SELECT string_agg(seq::text, ' ' ORDER BY seq) FROM click");
}

sql('CREATE DATABASE shop');
sql(<<'SQL', 'shop');
CREATE TABLE click_log (seq bigserial PRIMARY KEY);
CREATE PUBLICATION clicks FOR TABLE click_log;
SELECT pg_create_logical_replication_slot('clicks', 'pgoutput');
SQL
sql(<<"SQL");
CREATE EXTENSION pg_winnow;
CREATE TABLE click_log (seq bigint PRIMARY KEY);
CREATE TABLE click (LIKE click_log INCLUDING ALL);
SELECT winnow.add_target('click', 'click'), winnow.add_source('click', 'log', origin => 'click_log', watermark => 'seq');
CREATE SUBSCRIPTION clicks CONNECTION '$publisher' PUBLICATION clicks WITH (create_slot = false, copy_data = false);
SQL

sql("BEGIN; INSERT INTO click_log DEFAULT VALUES; PREPARE TRANSACTION 'slow'; INSERT INTO click_log DEFAULT VALUES", 'shop');
is(load_after(1), '', 'without an overlap, nothing loads');
like(sql('SELECT error FROM winnow.runs'), qr/needs an overlap, as the writers of another server/, 'and the run says why');

sql("SELECT winnow.alter_source('click', 'log', overlap => '100')");
is(load_after(1), '2', 'with one, the row that committed first loads');
sql("COMMIT PREPARED 'slow'", 'shop');
is(load_after(2), '1 2', 'and so does the lower one that came late');

done_testing();
