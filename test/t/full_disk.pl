# With too little room, a run fails clearly and saves no part of a unit. With room again, it needs no repair.
use strict;
use warnings;

# The small disk is a tmpfs in a mount namespace of the test's own, where the system allows one.
BEGIN
{
	my @unshare = qw(unshare --map-current-user --keep-caps --mount);

	if (!$ENV{IN_NAMESPACE} && system("@unshare mount -t tmpfs none /mnt 2>/dev/null") == 0)
	{
		local $ENV{IN_NAMESPACE} = 1;
		exec @unshare, $^X, (map { "-I$_" } @INC), $0;
	}
}
use PostgreSQL::Test::Utils;
use Test::More;
use Winnow 'start_server';

my $node = start_server('disk', 'work_mem = 64kB', 'min_parallel_table_scan_size = 0', 'autovacuum = off', 'jit = off');
my $disk = PostgreSQL::Test::Utils::tempdir();
my $has_disk = $ENV{IN_NAMESPACE} && system('mount', '-t', 'tmpfs', '-o', 'size=48m,mode=700', 'none', $disk) == 0;
sub sql { my ($sql) = @_; return $node->safe_psql('shop', "SET client_min_messages = error; $sql"); }

$node->safe_psql('postgres', "CREATE TABLESPACE small LOCATION '$disk'; CREATE DATABASE shop TABLESPACE small");
sql(slurp_file('test/t/data/feeds.sql'));

# Runs new rows with some want, which $relieve then ends. Returns the error.
sub run_in_want
{
	my ($name, $setting, $deprive, $relieve) = @_;

	sql('TRUNCATE line, sent, item, item_in, scrap; CALL deliver(10000); CALL send(10000)');
	$deprive->();
	my (undef, undef, $error) = $node->psql('shop', "SET client_min_messages = error; $setting CALL winnow.run('shop')");
	$relieve->();
	is(sql("TABLE problems; SELECT count(*) FROM fates WHERE target = 'item' HAVING count(*) NOT IN (0, 10000)"),
		'', "$name: no unit is saved in part");
	sql("CALL winnow.run('shop'); CALL mend('shop'); SELECT winnow.reprocess('shop')");
	is(sql('TABLE problems; TABLE unfinished'), '', "$name: afterwards every row loads once");
	return $error;
}

for my $limit ('0', '100kB')
{
	like(run_in_want("temp_file_limit $limit", "SET temp_file_limit = '$limit';", sub { }, sub { }),
		qr/exceeds "?temp_file_limit/, "temp_file_limit $limit: the error names it");
	is(sql("SELECT max(run_id) IS NOT NULL FROM winnow.log WHERE sqlstate = '53400'; SELECT count(*) > 0 FROM winnow.purge('0')"),
		"t\nt", "temp_file_limit $limit: and is in the log");
}

SKIP:
{
	skip 'no tmpfs can be mounted here', 1 if !$has_disk;
	my $failures = 0;

	for my $free (0, 300, 900, 1500, 2100)
	{
		my $fill = sub {
			system("cat /dev/zero >$disk/ballast 2>/dev/null");
			truncate("$disk/ballast", (-s "$disk/ballast") - 1024 * $free) or die "truncate: $!";
		};
		my $error = run_in_want("$free kB free", '', $fill, sub { unlink "$disk/ballast" });

		like($error, qr/^$|No space left on device|wrote only/, "$free kB free: the run succeeds, or names the cause");
		$failures++ if $error;
	}
	cmp_ok($failures, '>=', 3, 'the disk was full for most of them');
}

$node->stop;
system('umount', $disk) if $has_disk;
done_testing();
