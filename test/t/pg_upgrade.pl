# pg_upgrade keeps every row, and the next runs go on from them. The upgrade is to the same version,
# unless scripts/test-upgrade names a newer one's folder in UPGRADE_TO.
use strict;
use warnings;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $old = PostgreSQL::Test::Cluster->new('old');
my $new = PostgreSQL::Test::Cluster->new('new', $ENV{UPGRADE_TO} ? (install_path => $ENV{UPGRADE_TO}) : ());
my $folder = PostgreSQL::Test::Utils::tempdir();

for my $node ($old, $new)
{
	$node->init(extra => [ '--encoding=UTF8', '--data-checksums' ]);
	$node->append_conf('postgresql.conf', "max_worker_processes = 0\nclient_min_messages = error");
}
append_to_file("$folder/a.csv", "id,item\n10,1\n");
utime time - 60, time - 60, "$folder/a.csv";

$old->start;
$old->safe_psql('postgres', "CREATE EXTENSION pg_winnow; CREATE ROLE loader SUPERUSER; SET ROLE loader;\n\\set folder '$folder'\n"
	  . join '', map { slurp_file($_) } sort glob 'test/t/data/features_*.sql');

sub contents
{
	my ($node) = @_;
	return $node->safe_psql('postgres', <<'SQL');
SELECT format('SELECT %L, t::text FROM %s AS t ORDER BY 2', relname, oid::regclass) FROM pg_class
WHERE relnamespace = 'winnow'::regnamespace AND relkind = 'r' ORDER BY relname \gexec
SELECT * FROM winnow.explain('shop');
SQL
}

# Goes on with all that was left open, and takes it back.
sub next_steps
{
	my ($node) = @_;
	return $node->safe_psql('postgres', <<'SQL');
BEGIN;
SELECT accept.status, accept.error FROM winnow.reviews, winnow.accept(run_id, 'fine');
SELECT status, rows_deleted, rows_moved, rows_rejected, rows_unchanged, rows_loaded FROM winnow.try_run('item');
SELECT state, count(*) FROM winnow.rejects GROUP BY 1 ORDER BY 1;
TABLE item; TABLE sale; TABLE scrap;
SELECT rows_removed FROM winnow.undo((SELECT min(run_id) FROM winnow.runs WHERE scope = 'party'));
ROLLBACK;
SQL
}

my ($contents, $next_steps) = (contents($old), next_steps($old));
my ($old_bin) = grep { -x "$_/pg_ctl" } split /:/, $ENV{PATH};
my $new_bin = $ENV{UPGRADE_TO} ? "$ENV{UPGRADE_TO}/bin" : $old_bin;
like($next_steps, qr/^partial\|1\|1\|1\|3\|0$/m, 'before the upgrade, a run knows its fixes, moves and loaded rows');

# Some releases mark every table's columns with pg_attver, which a higher version's earlier release refuses.
$new->start;
my $knows_marks = $new->psql('postgres', 'BEGIN; CREATE TABLE t (a integer); ALTER TABLE t ALTER a SET (pg_attver = 1); ROLLBACK') == 0;
$new->stop;
$old->safe_psql('postgres', "UPDATE pg_attribute SET attoptions = NULL WHERE attoptions::text ~ 'pg_attver'") if !$knows_marks;
$old->stop;

chdir $folder or die "chdir: $!";
ok(run_log([ "$new_bin/pg_upgrade", '--no-sync', '-b', $old_bin, '-B', $new_bin, '-d', $old->data_dir, '-D', $new->data_dir,
		'-s', $new->host, '-p', $old->port, '-P', $new->port ]), 'pg_upgrade from ' . $old->pg_version . ' to ' . $new->pg_version)
  or die map { slurp_file($_) =~ /^(pg_restore: error.*)/ms } glob $new->data_dir . '/pg_upgrade_output.d/*/log/*.log';
chdir '/' or die "chdir: $!";
$new->start;
is(contents($new), $contents, 'every row is kept, and generated rules still share a pass');
is(next_steps($new), $next_steps, 'the review, the pending batch, the next run and an undo go as they would have');

done_testing();
