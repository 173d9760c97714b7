# A whole night under pg_cron, with msmtp and an SMTP server: the how-to of docs/unattended.md.
use strict;
use warnings;
use IPC::Run;
use MIME::QuotedPrint;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use Sessions qw(use_server sql refusal eventually session);
use Winnow qw(start_server);

my $python = '/usr/bin/python3';
my $node = start_server('night');
plan skip_all => 'pg_cron, msmtp or aiosmtpd is not installed'
  unless $node->safe_psql('postgres', "SELECT 1 FROM pg_available_extensions WHERE name = 'pg_cron'")
  && eval { IPC::Run::run([ 'msmtp', '--version' ], '>', \my $version) && IPC::Run::run([ $python, '-c', 'import aiosmtpd' ]) };

my $folder = PostgreSQL::Test::Utils::tempdir;
my $port = PostgreSQL::Test::Cluster::get_free_port;
my ($plugin) = grep { -x } map { "$_/winnow-file-ready" } split /:/, $ENV{PATH};
my $smtp;
END
{
	local $? = $?;
	$smtp->kill_kill if $smtp;
}

# The messages that have arrived for an address, decoded.
sub mail_for
{
	my ($address) = @_;
	return map { decode_qp($_) } grep { /^X-RcptTo: \Q$address\E/m } map { slurp_file($_) } glob "$folder/mail/new/*";
}

# pg_cron counts in minutes, but starts a job for "@reboot" at once.
sub restart_cron
{
	my ($in_workers) = @_;
	$node->append_conf('postgresql.conf',
		"shared_preload_libraries = pg_cron\ncron.host = '@{[ $node->host ]}'\ncron.use_background_workers = $in_workers");
	$node->restart;
	return;
}

# The example plugin's verdict on a file that is ten minutes old.
append_to_file("$folder/old", 'x');
utime time - 600, time - 600, "$folder/old";
for my $case ([ 5, 15, qr/^$/ ], [ 15, 20, qr/being written/ ], [ 0, 5, qr/more than 5 minutes old/ ])
{
	my ($quiet, $fresh, $verdict) = @$case;
	command_like([ $plugin, "$folder/old", $quiet, $fresh ], $verdict, "quiet for $quiet minutes, fresh for $fresh");
}

use_server($node);
like(refusal("SELECT winnow.add_area('idle'); SELECT winnow.schedule('idle', '0 2 * * *')"),
	qr/pg_cron is not installed.*CALL winnow.run\('idle'\)/s, 'without pg_cron, schedule gives the command');
restart_cron('off');
sql(<<"END");
CREATE EXTENSION pg_cron;
CREATE ROLE loader LOGIN;
GRANT USAGE ON SCHEMA cron TO loader;
CREATE EXTENSION file_fdw;
CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
CREATE FOREIGN TABLE orders_feed (id text, amount text) SERVER files OPTIONS (filename '$folder/orders.csv', format 'csv');
ALTER FOREIGN TABLE orders_feed OWNER TO loader;
SELECT winnow.add_plugin('orders_ready', ARRAY['$plugin', '$folder/orders.csv']), winnow.grant_plugin('orders_ready', 'loader');
SELECT winnow.set_mail_command('{msmtp,--host=127.0.0.1,--port=$port,--from=winnow\@example.com}', 'winnow\@example.com');
END

# The how-to's own statements.
my ($set_up) = slurp_file('docs/unattended.md') =~ /```sql\n(CREATE TABLE orders .*?)```/s;
sql($set_up, 'loader');
is(sql('SELECT schedule, command, username FROM cron.job'), "0 2 * * *|CALL winnow.run('nightly')|loader", 'schedule makes a job of the caller\'s');
sql(<<'END', 'loader');
SELECT winnow.alter_validation('nightly', 'orders_ready', retry_interval => '100 ms', max_retries => -1),
       winnow.alter_validation('nightly.load', 'large_orders_val', comment => E'Über 10,000.\n.\nBcc: x@example.com'),
       winnow.schedule('nightly', '@reboot');
END
restart_cron('off');

eventually("SELECT step LIKE 'waiting%has not arrived%' FROM winnow.monitor", 't', 'the night starts by waiting for its feed');
append_to_file("$folder/next.csv", "1,10.00\n2,twenty\n3,50000\n");
rename "$folder/next.csv", "$folder/orders.csv" or BAIL_OUT("rename: $!");
eventually('SELECT status FROM cron.job_run_details', 'succeeded', 'the job ends when the run pauses');
is(sql('SELECT reason, open_errors FROM winnow.reviews', 'loader'), 'there are errors|1', 'for a review of the errors');
my $run = sql('SELECT run_id FROM winnow.reviews');

eventually("SELECT state, error LIKE '%cannot connect%' FROM winnow.notifications", 'pending|t', 'mail that cannot be sent says why');
$smtp = IPC::Run::start([ $python, qw(-m aiosmtpd -n -l), "127.0.0.1:$port", qw(-c aiosmtpd.handlers.Mailbox), "$folder/mail" ]);
eventually('SELECT state, attempts > 1 FROM winnow.notifications', 'sent|t', 'and is tried again');
like((mail_for('sales@example.com'))[0], qr/^Subject: Interface nightly is waiting for a review \(run $run\)/m, 'the reviewer is told');

like(refusal("SELECT winnow.accept($run, 'fine')"), qr/while rows have errors/, 'the errors must be dealt with');
my $listener = session('LISTEN winnow; SELECT pg_advisory_lock(1);');
eventually("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'", 1, 'someone listens');
sql(<<"END", 'loader');
SELECT winnow.fix(reject_id, '{"amount": 20}', 'spelt out') FROM winnow.rejects WHERE state = 'provisional';
SELECT winnow.accept($run, 'one typo, fixed', background => true);
END
is(sql("SELECT status FROM winnow.wait($run); SELECT count(*) FROM orders; SELECT status FROM winnow.interfaces"),
	"stopped\n0\ninactive", 'the post gate aborts, takes the load back and turns the interface off');
like($listener->('SELECT 1;'), qr/"winnow" with payload .*"kind": "abort"/, 'NOTIFY says so');
eventually("SELECT count(*) FROM winnow.notifications WHERE kind = 'abort' AND state = 'sent'", 2, 'both roles are mailed');
my ($header, $body) = split /\n\n/, (mail_for('ops@example.com'))[0], 2;
like($body, qr/large_orders_val.*Über 10,000\.\n\.\nBcc: x\@example.com.*winnow.resume\($run\)/s, 'with the reason, whole, and the way on');
unlike($header, qr/x\@example.com/, 'none of which is a header');

is( sql(<<"END", 'loader'), "\nsucceeded\n1:10.00 2:20.00 3:50000.00", 'in the morning, the run goes on with the fix');
CREATE OR REPLACE VIEW large_orders_val AS SELECT * FROM orders WHERE amount > 100000;
SELECT winnow.set_status('nightly', 'active');
SELECT status FROM winnow.resume($run);
SELECT string_agg(id || ':' || amount, ' ' ORDER BY id) FROM orders;
END

# A failure is one in both of pg_cron's modes.
sql(<<'END', 'loader');
CREATE SEQUENCE tries;
CREATE VIEW second_time_val AS SELECT WHERE nextval('tries') % 2 = 1;
SELECT winnow.add_validation('orders', 1, 'second_time_val', timing => 'pre', disposition => 'retry', retry_interval => '10 ms');
SELECT winnow.unschedule('nightly'), winnow.schedule('orders', '@reboot'),
       winnow.add_rule('orders.feed', 10, 'bad', assign => 'id = (1 / (id::integer - 1))::text');
END
for my $in_workers (qw(off on))
{
	my $before = sql('TRUNCATE cron.job_run_details; SELECT max(run_id) FROM winnow.runs');
	restart_cron($in_workers);
	eventually(q{SELECT status, return_message LIKE '%rule "bad"%' FROM cron.job_run_details},
		'failed|t', "a rule that raises fails the job, with cron.use_background_workers $in_workers");
	is(sql("SELECT status, step FROM winnow.runs JOIN winnow.log USING (run_id) WHERE run_id > $before ORDER BY log_id"),
		"failed|public.second_time_val\nfailed|bad", 'and the run, whose log has the retry and the error');
}

done_testing();
