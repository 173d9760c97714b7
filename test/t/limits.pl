# In a process that may have 400 MB, input at each stated limit works, and input past it is refused clearly.
use strict;
use warnings;
use Test::More;
use Winnow 'start_server';

my $node = start_server('limits', 'client_min_messages = error', 'log_statement = none', 'jit = off');
sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql); }
sub error { my ($sql) = @_; return ($node->psql('postgres', $sql))[2]; }

# AddressSanitizer reserves far more than any cap.
if (!$ENV{ASAN_OPTIONS})
{
	system('prlimit', '--pid', $node->{_pid}, '--data=' . 400 * 1024 * 1024) == 0 or die 'prlimit failed';
	like(error("SELECT length(repeat('x', 500000000))"), qr/out of memory/, 'the cap holds');
}

sql(<<'SQL');
CREATE EXTENSION pg_winnow;
CREATE TABLE note (id integer, body text);
SELECT winnow.add_target('note', 'note', mode => 'append');
SELECT winnow.add_source('note', 'file', columns => '{id,body}', on_cancel => 'continue');

-- Sends and loads a file that has a megabyte of one character, so many times over, between two texts.
CREATE FUNCTION load(name text, head text, fill text, megabytes integer, tail text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    id bigint := winnow.begin_batch('note.file', name);
    run winnow.runs;
BEGIN
    PERFORM winnow.append_batch(id, convert_to(head, 'UTF8'));
    PERFORM winnow.append_batch(id, convert_to(repeat(fill, 1024 * 1024), 'UTF8')) FROM generate_series(1, megabytes);
    PERFORM winnow.append_batch(id, convert_to(tail, 'UTF8')), winnow.end_batch(id);
    run := winnow.try_run('note');
    RETURN concat_ws(' ', run.rows_loaded, run.error, (SELECT message FROM winnow.batches WHERE batch_id = id),
                     (SELECT string_agg(reasons, ' ') FROM winnow.rejects WHERE batch_id = id));
END $$;
CREATE FUNCTION names(count integer) RETURNS text[] RETURN ARRAY(SELECT 'c' || generate_series(1, count));
SQL

is(sql(q{SELECT load('a.csv', E'id,body\n1,', 'x', 63, E'\n')}), 1, 'a record of 63 MB loads');
like(sql(q{SELECT load('b.csv', E'id,body\n1,', 'x', 450, E'\n')}), qr/^0 .*longer than 64 MB/, 'one of 450 MB is refused');
like(sql(q{SELECT load('c.json', '[{"id": 1, "body": "', 'x', 100, '"}]')}), qr/^0 .*longer than 64 MB/, 'in JSON too');
like(sql(q{SELECT load('d.csv', E'id,body\n1,2\n3', ',', 30, 'x')}), qr/^1 .*31457281 fields/, 'a record of millions of fields is rejected');
like(sql(q{SELECT load('e.csv', 'id,body', ',', 30, E'x\n')}), qr/^0 .*more than 16384 fields/, 'such a header is refused');
is(sql(q{SELECT load('f.jsonl', '{"id": 1, "body": ' || repeat('[', 999) || repeat(']', 999), '', 0, '}')}), 1, 'JSON 1,000 deep loads');
like(sql(q{SELECT load('g.jsonl', E'{"id": 1, "body": 1}\n{"id": 2, "body": ', '[', 20, '}')}), qr/^1 .*(deep|nest)/, 'millions deep is rejected');

sql(<<'SQL');
SELECT format('CREATE TABLE wide (%s text)', array_to_string(names(1500), ' text, ')) \gexec
SELECT winnow.add_target('wide', 'wide', mode => 'append'), winnow.add_source('wide', 'file', columns => names(1500));
SELECT winnow.add_batch('wide', 'a.csv', convert_to(array_to_string(names(1500), ',') || repeat(E'\n' || repeat('1,', 1499) || '2', 600), 'UTF8'));
SQL
is(sql("SELECT rows_loaded FROM winnow.try_run('wide')"), 600, '1,500 columns load');
like(error("SELECT winnow.add_source('wide', 'more', columns => names(1501))"), qr/from 1 to 1500/, 'one more is refused');

my $check = q{SELECT winnow.check_document('{}', (SELECT jsonb_agg(jsonb_build_object('path', %s, 'kind', 'required')) FROM generate_series(1, %d) AS n)) IS NULL};
is(sql(sprintf $check, q{'$' || repeat('.a', 99) || '.b' || n}, 100), 't', 'a path has 100 steps');
like(error(sprintf $check, q{'$' || repeat('.a', 1000000)}, 1), qr/100 steps/, 'and no more');
is(sql(sprintf $check, q{'$.a' || n}, 10000), 'f', 'a list has 10,000 checks');
like(error(sprintf $check, q{'$.a' || n}, 10001), qr/10,?000/, 'and no more');

sql(<<'SQL');
CREATE TABLE sum (n integer);
CREATE TABLE sum_in AS SELECT 0 AS n FROM generate_series(1, 300);
SELECT winnow.add_target('sum', 'sum'), winnow.add_source('sum', 'old', origin => 'sum_in');
SELECT count(winnow.add_rule('sum.old', n, 'add' || n, assign => 'n = n + 1')) FROM generate_series(1, 1000) AS n;
SQL
is(sql("CALL winnow.run('sum'); SELECT sum(n) FROM sum"), 300_000, 'a source has 1,000 rules');
is(error("SELECT winnow.add_rule('sum.old', 1, 'add1', assign => 'n = n + 2')"), '', 'each can be defined again');
like(error("SELECT winnow.add_rule('sum.old', 1001, 'more', assign => 'n = 0')"), qr/at most 1000 rules/, 'one more is refused');

done_testing();
