# A foreign target is checked by its remote table's own definition, and a commit in doubt doubles no row.
use strict;
use warnings;
use Test::More;
use Winnow 'start_server';

my $home = start_server('loading');
my $far = start_server('managed');

sub here { my ($sql) = @_; return $home->safe_psql('postgres', "SET ROLE loader; $sql"); }
sub there { my ($sql) = @_; return $far->safe_psql('postgres', "SET ROLE app; $sql"); }

# Calls a run, and returns its status and counts.
sub run_of
{
	my ($scope) = @_;
	$home->psql('postgres', "SET ROLE loader;\nCALL winnow.run('$scope')", stderr => \my $messages);
	return here(q{SELECT concat_ws(' ', status, rows_rejected, rows_unchanged, rows_loaded) FROM winnow.runs ORDER BY run_id DESC LIMIT 1});
}

sub last_error { return here(q{SELECT concat_ws(' ', message, detail, hint) FROM winnow.log WHERE level = 'error' ORDER BY log_id DESC LIMIT 1}); }

sub findings
{
	return here(<<'SQL');
SELECT row_number, string_agg(path || ' ' || kind, ', ' ORDER BY path, kind) FROM winnow.findings
WHERE run_id = (SELECT max(run_id) FROM winnow.runs) GROUP BY 1 ORDER BY 1
SQL
}

$far->safe_psql('postgres', 'CREATE ROLE app LOGIN; CREATE ROLE clerk LOGIN; GRANT CREATE ON SCHEMA public TO app');
there(<<'SQL');
CREATE TYPE size AS ENUM ('small', 'large');
CREATE DOMAIN money2 AS numeric(6, 2);
CREATE TABLE land (code text PRIMARY KEY);
INSERT INTO land VALUES ('IE');
CREATE TABLE item (
    serial_no integer GENERATED ALWAYS AS IDENTITY, code varchar(4) PRIMARY KEY, "Name" text NOT NULL UNIQUE CHECK (length("Name") > 1),
    price money2 CONSTRAINT cheap CHECK (price < 500), day date, qty smallint, size size, is_new boolean, land text REFERENCES land,
    state text NOT NULL DEFAULT 'fresh', made_by text DEFAULT 'remote', doubled numeric GENERATED ALWAYS AS (price * 2) STORED);
ALTER TABLE item ADD CONSTRAINT few CHECK (qty < 100) NOT VALID;
CREATE FUNCTION is_fine(text) RETURNS boolean LANGUAGE sql IMMUTABLE RETURN $1 <> 'bad';
ALTER TABLE item ADD CONSTRAINT fine CHECK (is_fine(code));
GRANT SELECT, INSERT ON item TO clerk;
SQL

my ($host, $port) = ($far->host, $far->port);
$home->safe_psql('postgres', <<"SQL");
CREATE EXTENSION pg_winnow;
CREATE EXTENSION postgres_fdw;
CREATE ROLE loader;
GRANT USAGE ON SCHEMA winnow TO loader;
GRANT CREATE ON SCHEMA public TO loader;
CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '$host', port '$port', dbname 'postgres');
CREATE USER MAPPING FOR loader SERVER far OPTIONS (user 'app', password_required 'false');
CREATE FOREIGN TABLE land (code text) SERVER far;
CREATE FOREIGN TABLE item (
    gone integer, serial_no integer NOT NULL, code text, name text OPTIONS (column_name 'Name'), price numeric, day timestamp, qty text, size text,
    is_new text, land text, state text, made_by text DEFAULT 'local', doubled numeric) SERVER far;
ALTER FOREIGN TABLE item DROP gone;
GRANT SELECT, INSERT, UPDATE ON item, land TO loader;
CREATE FUNCTION is_fine(text) RETURNS boolean LANGUAGE sql IMMUTABLE RETURN false;
SQL
here(<<'SQL');
CREATE TABLE legacy (code, name, price, day, qty, size, is_new, land) AS VALUES
    ('a', 'Ant', '1.50', '2024-05-01', '07', 'small', 'yes', 'IE'),
    ('b', 'Bee', '1.505', '2024-05-01 10:30', '2', 'small', 'no', 'IE'),
    ('toolong', NULL, '900', '2024-05-01', '70000', 'huge', 'no', 'IE'),
    ('d', 'D', '2', NULL, '100', NULL, NULL, 'XX'),
    ('e', 'Ant', '2', NULL, NULL, NULL, NULL, NULL),
    ('bad', 'Bat', '2', NULL, NULL, NULL, NULL, NULL),
    ('g', 'Gnu', '3', NULL, NULL, 'large', NULL, NULL);
SELECT winnow.add_target('item', 'item'), winnow.add_source('item', 'old', origin => 'legacy');
SQL

is(run_of('item'), 'partial 5 0 2', 'a role with no USAGE on the server loads a loosely declared foreign table') or diag(last_error());
is(findings(), <<'END' =~ s/\n$//r, 'each row has all its findings, by the remote types and constraints');
2|day precision, price precision
3|code max_length, name required, price expression, qty type, size enum
4|land references, name expression, qty expression
5|name unique
6|
END
is( there('SELECT code, serial_no IS NOT NULL, price, qty, is_new, state, made_by, doubled FROM item ORDER BY code'),
	"a|t|1.50|7|t|fresh|local|3.00\ng|t|3.00|||fresh|local|6.00",
	'the columns that the source lacks take their remote defaults, unless they have one here');
is(run_of('item'), 'partial 5 2 0', 'the remote primary key matches the rows of a second run') or diag(findings());
is(here(q{SELECT count(*) FROM pg_foreign_table}), 2, 'no foreign table is left behind');

here(<<'SQL');
UPDATE legacy SET price = '4' WHERE code = 'g';
UPDATE legacy SET name = 'Elk' WHERE code = 'e';
SELECT winnow.alter_target('item', mode => 'merge', key => '{code}'), winnow.add_rule('item', 10, 'count', assign => 'qty = 1', filter => 'qty IS NULL');
SQL
is(run_of('item'), 'partial 4 1 2', 'a merge with a target rule works through the same definition') or diag(last_error());
is(there(q{SELECT code, qty, doubled, state FROM item WHERE code > 'a' ORDER BY code}), "e|1|4.00|fresh\ng|1|8.00|fresh", 'for new and changed rows');

there('TRUNCATE item');
$home->safe_psql('postgres', q{ALTER USER MAPPING FOR loader SERVER far OPTIONS (SET user 'clerk')});
here(q{SELECT winnow.drop_rule('item', 'count'), winnow.alter_target('item', mode => 'insert')});
is(run_of('item'), 'partial 4 0 3', 'a remote role that owns nothing, and may not read the parent, gets the same verdicts') or diag(last_error());
like(findings(), qr/^4\|name expression, qty expression$/m, 'with the findings of the CHECK constraints');
$home->safe_psql('postgres', q{ALTER USER MAPPING FOR loader SERVER far OPTIONS (SET user 'app')});

there(<<'SQL');
CREATE TABLE named (id integer, name text NOT NULL, day date, amount numeric);
CREATE FUNCTION name_it() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.name := coalesce(NEW.name, 'none'); RETURN NEW; END$$;
CREATE TRIGGER name_it BEFORE INSERT ON named FOR EACH ROW EXECUTE FUNCTION name_it();
CREATE TABLE part (id integer, price numeric(4, 1) CHECK (price > 0), state text DEFAULT 'fresh');
CREATE TABLE visit (n integer);
CREATE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(5); END$$;
CREATE FUNCTION object() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'not today'; END$$;
SQL
$home->safe_psql('postgres', <<'SQL');
GRANT USAGE ON FOREIGN SERVER far TO loader;
SET ROLE loader;
CREATE FOREIGN TABLE named (id integer, name text, day text, amount text) SERVER far;
CREATE TABLE named_in (id, name, day, amount) AS VALUES (1, NULL, '03/04/2021', '1,5');
SET DateStyle = 'SQL, DMY';
SELECT winnow.add_target('named', 'named');
SELECT winnow.add_source('named', 'old', origin => 'named_in', options => '{"date_order": "dmy", "decimal_mark": ","}');
RESET DateStyle;
CREATE TABLE whole (id integer, price numeric, state text) PARTITION BY LIST (id);
CREATE FOREIGN TABLE part PARTITION OF whole DEFAULT SERVER far;
CREATE TABLE whole_in (id, price) AS VALUES (1, 1.5), (2, 1.55), (3, -1);
SELECT winnow.add_target('whole', 'whole', key => '{id}'), winnow.add_source('whole', 'old', origin => 'whole_in');
CREATE FOREIGN TABLE visit (n integer) SERVER far;
SELECT winnow.add_target('visit', 'visit', mode => 'append'), winnow.add_source('visit', 'door');
SQL
is(run_of('named'), 'succeeded 0 0 1', 'a remote trigger may fill a column that needs a value');
is(there('SELECT day, amount FROM named'), '2021-04-03|1.5', q{what is text here but typed there is read in the source's format});
is(run_of('whole'), 'failed 0 0 0', q{a partition's remote default is not overwritten with NULL});
like(last_error(), qr/the remote part\.state would get NULL in place of its default/, 'and the error names it');
here(q{ALTER TABLE whole ALTER state SET DEFAULT 'fresh'});
is(run_of('whole'), 'partial 2 0 1', 'with a default here, the rows load');
is(findings(), "2|price precision\n3|price expression", q{checked by the partition's remote definition});

# An application's table, in a database with another locale, whose parent is large.
there(<<'SQL');
CREATE DOMAIN percent AS integer CONSTRAINT in_range CHECK (VALUE BETWEEN 0 AND 100);
CREATE TABLE other (n integer CONSTRAINT sane CHECK (n < 0));
CREATE TABLE firm (id bigint PRIMARY KEY);
INSERT INTO firm SELECT generate_series(1, 150000);
CREATE TABLE member (
    id integer PRIMARY KEY, mail text NOT NULL CHECK (mail ~* '^[[:alpha:]]+@x$'), badge integer, left_on date, share percent,
    age integer CONSTRAINT sane CHECK (age >= 0), firm_id integer REFERENCES firm, touched date NOT NULL);
CREATE UNIQUE INDEX ON member (lower(mail));
CREATE UNIQUE INDEX ON member (badge) WHERE left_on IS NULL;
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.touched := current_date; RETURN NEW; END$$;
CREATE TRIGGER touch BEFORE INSERT OR UPDATE ON member FOR EACH ROW EXECUTE FUNCTION touch();
INSERT INTO member (id, mail, badge, left_on) VALUES (1, 'ann@x', 1, NULL), (2, 'bo@x', 2, '2020-01-01');
ANALYZE firm;
SQL
$far->safe_psql('postgres', q{ALTER SYSTEM SET log_statement = 'all'; UPDATE pg_database SET datcollate = 'POSIX' WHERE datname = 'postgres'});
$far->reload;
here(<<'SQL');
CREATE FOREIGN TABLE firm (id bigint) SERVER far;
CREATE FOREIGN TABLE member (id integer, mail text, badge integer, left_on date, share integer, age integer, firm_id integer, touched date) SERVER far;
CREATE TABLE member_in (id, mail, badge, left_on, share, age, firm_id) AS VALUES
    (11, 'ANN@x', 1, NULL, 101, -1, 150001), (12, 'cy@x', 2, NULL, 5, 5, 150000), (13, 'di@x', 1, '2021-01-01', 5, 5, 1),
    (14, 'CY@x', 2, NULL, 5, 5, 1), (15, 'e5@x', 5, NULL, 5, -5, 1), (16, NULL, 6, NULL, 500, 5, 1);
SELECT winnow.add_target('member', 'member', mode => 'merge'), winnow.add_source('member', 'old', origin => 'member_in');
SQL
my $logged = -s $far->logfile;
is(run_of('member'), 'partial 4 0 2', 'a table with a trigger that sets one column is checked beforehand') or diag(last_error());
is(findings(), <<'END' =~ s/\n$//r, 'by its domains, its patterns, its partial and expression indexes, and a large parent');
1|age expression, badge unique, firm_id references, lower(mail) unique, share expression
4|badge unique, lower(mail) unique
5|age expression, mail expression
6|mail required, share expression
END
like(PostgreSQL::Test::Utils::slurp_file($far->logfile, $logged), qr/FROM public\.firm WHERE \(\(id = ANY/, 'of which only the rows in question are fetched');
here(q{UPDATE member_in SET age = 6 WHERE id = 12; DELETE FROM member_in WHERE id NOT IN (12, 13)});
is(run_of('member'), 'succeeded 0 1 1', 'a changed row does not collide with itself') or diag(findings());

there(<<'SQL');
CREATE TYPE step AS ENUM ('open', 'done', 'archived');
CREATE TABLE task (
    id integer PRIMARY KEY, step step CHECK (step <= 'archived'), done_on date, who text, after integer REFERENCES task,
    CONSTRAINT dated CHECK (step IN ('open', 'archived') OR done_on IS NOT NULL));
CREATE UNIQUE INDEX ON task (who) WHERE step = 'open';
INSERT INTO task VALUES (0, 'open', NULL, 'al', NULL);
SQL
here(<<'SQL');
CREATE FOREIGN TABLE task (id integer, step text, done_on date, who text, after integer) SERVER far;
CREATE TABLE task_in (id, step, done_on, who, after) AS
VALUES (1, 'done', NULL, 'al', 99), (2, 'open', NULL, 'al', 0), (3, 'done', '2031-01-02', 'al', 4), (4, 'open', NULL, 'bo', 0);
SELECT winnow.add_target('task', 'task'), winnow.add_source('task', 'old', origin => 'task_in');
SQL
is(run_of('task') . "\n" . findings(), "partial 2 0 2\n1|after references, step, done_on expression\n2|who unique", 'an enum is compared here, but ordered only there');
here(q{INSERT INTO task_in SELECT n, 'archived', NULL, 'al', 0 FROM generate_series(1000, 101000) AS n; DELETE FROM task_in WHERE id IN (3, 4)});
here(q{SELECT winnow.alter_target('task', max_rejects => '1')});
is(run_of('task') =~ s/ .*//r . "\n" . findings(), "stopped\n1|after references, step, done_on expression\n2|who unique", 'a large input gets the same findings');

sub visits { return there('SELECT array_agg(n ORDER BY n) FROM visit'); }
sub send_visit { my ($n) = @_; return here("SELECT winnow.add_batch('visit.door', '$n.csv', E'n\\n$n\\n')"); }

send_visit(1);
there('CREATE TRIGGER fault BEFORE INSERT ON visit FOR EACH ROW EXECUTE FUNCTION hang_up()');
like(run_of('visit'), qr/^failed/, 'a connection is lost before the commit');
there('DROP TRIGGER fault ON visit');
is(run_of('visit'), 'succeeded 0 0 1', 'that leaves nothing in doubt') or diag(last_error());

send_visit(2);
there('CREATE CONSTRAINT TRIGGER fault AFTER INSERT ON visit INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION object()');
like(run_of('visit'), qr/^failed/, 'the other server fails the commit');
there('DROP TRIGGER fault ON visit');
like(run_of('visit'), qr/^failed/, 'a rerun with no key is refused') for 1, 2;
like(last_error(), qr/may have left rows .* winnow\.resolve_commit\('visit'/, 'and is told what to do');
is(here(q{SELECT status FROM winnow.try_run('visit')}), 'failed', 'so is one inside a transaction');
here(q{SELECT winnow.resolve_commit('visit', arrived => 'none')});
is(run_of('visit') . visits(), 'succeeded 0 0 1{1,2}', 'once the user says that none arrived, the batch loads');

# Where the run cannot commit by itself: in the caller's transaction, and in an interface's event.
here(q{SELECT winnow.add_interface('nightly'), winnow.add_event('nightly', 10, 'load', 'run', 'visit')});
for my $way (q{SELECT winnow.try_run('visit')}, q{BEGIN ISOLATION LEVEL REPEATABLE READ; CALL winnow.run('visit'); COMMIT}, q{CALL winnow.run('nightly')})
{
	here(q{SELECT winnow.add_batch('visit.door', 'zero.csv', E'n\n0\n', duplicates => 'allow')});
	here(q{BEGIN; SELECT winnow.try_run('visit'); ROLLBACK});
	here(q{BEGIN; SAVEPOINT trial; SELECT winnow.try_run('visit'); ROLLBACK TO trial; COMMIT});
	there('CREATE CONSTRAINT TRIGGER fault AFTER INSERT ON visit INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION object()');
	like(($home->psql('postgres', "SET ROLE loader;\n$way"))[2], qr/not today/, "after rollbacks, the commit fails: $way");
	there('DROP TRIGGER fault ON visit');
	run_of('visit');
	like(last_error(), qr/may have left rows/, 'the rerun is refused');
	here("SELECT winnow.resolve_commit('visit', arrived => 'none');\n$way");
	is(visits() . $home->safe_psql('postgres', 'TABLE winnow._in_doubt'), '{0,1,2}', 'a commit that succeeds leaves no doubt');
	there('DELETE FROM visit WHERE n = 0');
}

there(<<'SQL');
CREATE TABLE ticket (id integer PRIMARY KEY);
CREATE FUNCTION renumber() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.id := txid_current(); RETURN NEW; END$$;
CREATE TRIGGER renumber BEFORE INSERT ON ticket FOR EACH ROW EXECUTE FUNCTION renumber();
CREATE CONSTRAINT TRIGGER fault AFTER INSERT ON ticket INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION object();
SQL
here(<<'SQL');
CREATE FOREIGN TABLE ticket (id integer) SERVER far;
CREATE TABLE ticket_in AS SELECT 1 AS id;
SELECT winnow.add_target('ticket', 'ticket'), winnow.add_source('ticket', 'old', origin => 'ticket_in');
SQL
run_of('ticket') for 1, 2;
like(last_error(), qr/may have left rows/, 'a key that a remote trigger sets does not make a rerun safe');

# The other server's commit waits for a lock, while the run's process is ended.
send_visit(3);
there(<<'SQL');
CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END$$;
CREATE CONSTRAINT TRIGGER fault AFTER INSERT ON visit INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION linger();
SQL
my $holder = IPC::Run::start([ 'psql', '-X', '-d', $far->connstr('postgres'), '-c', 'SELECT pg_advisory_lock(1), pg_sleep(120)' ], '>&', \my $held);
$far->poll_query_until('postgres', q{SELECT count(*) = 1 FROM pg_locks WHERE locktype = 'advisory'});
my $runner = IPC::Run::start([ 'psql', '-X', '-d', $home->connstr('postgres'), '-c', 'SET ROLE loader', '-c', q{CALL winnow.run('visit')} ], '>&', \my $said);
$far->poll_query_until('postgres', q{SELECT count(*) = 2 FROM pg_locks WHERE locktype = 'advisory'});
$home->stop('immediate');
$runner->finish;
$far->safe_psql('postgres', q{SELECT pg_cancel_backend(pid) FROM pg_locks WHERE locktype = 'advisory' AND granted});
$holder->finish;
ok($far->poll_query_until('postgres', 'SELECT count(*) = 3 FROM visit'), 'this server crashes, and the other one commits');
$home->start;
like(run_of('visit'), qr/^failed/, 'the rerun is refused');
here(q{SELECT winnow.resolve_commit('visit', arrived => 'all')});
send_visit(4);
is(run_of('visit') . visits(), 'succeeded 0 0 1{1,2,3,4}', 'once the user says that all arrived, only the next batch loads');
like(($home->psql('postgres', q{SELECT winnow.resolve_commit('visit', 'none')}))[2], qr/no commit of target "visit" is in doubt/, 'and nothing is left to resolve');

$home->append_conf('postgresql.conf', 'max_worker_processes = 0');
$home->restart;
send_visit(5);
like(($home->psql('postgres', q{SELECT winnow.try_run('visit')}))[2], qr/takes a background worker/, 'with no worker to record it, the commit is refused');
is(run_of('visit') . visits(), 'succeeded 0 0 1{1,2,3,4,5}', 'before any row has arrived, and a top-level CALL needs none');

done_testing();
