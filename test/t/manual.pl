# Every SQL example in the README and the manual runs. A page's examples run in order, on a server of its own.
# Every link to a page, a picture or a heading leads to one.
use strict;
use warnings;
use File::Basename;
use PostgreSQL::Test::Utils;
use Test::More;
use Winnow 'start_server';

chomp(my $libraries = qx{pg_config --pkglibdir});
my $has_cron = -e "$libraries/pg_cron.so";

# A page's SQL as a psql script, with each statement on the line where the page has it.
sub script_of
{
	my ($page) = @_;
	my ($in_sql, $left_out) = (0, 0);
	my @script;

	for my $line (split /\n/, slurp_file($page))
	{
		$in_sql = 0 if $line =~ /^\s*(```|-->)\s*$/;
		push @script, $in_sql ? $line : '';
		$in_sql = 1 if $line =~ /^\s*(```sql|<!-- setup)\s*$/ && !$left_out;
		$left_out = $line =~ /^\s*<!-- not run: .+ -->/ if $line =~ /\S/;
	}

	# No example may send real mail.
	return join("\n", @script) =~ s/set_mail_command\(\s*'[^']*'/set_mail_command('{\/bin\/true}'/gr;
}

sub is_broken
{
	my ($page, $link) = @_;
	my ($file, $anchor) = split /#/, $link;
	my $path = $file eq '' ? $page : dirname($page) . "/$file";

	return 1 if !-e $path;
	return defined $anchor && !grep { lc($_) =~ s/[^\w -]//gr =~ tr/ /-/r eq $anchor } slurp_file($path) =~ /^#+ (.+)/mg;
}

my @broken;
for my $page (glob '*.md docs/*.md docs/guides/*.md')
{
	push @broken, map { "$page: $_" } grep { is_broken($page, $_) } slurp_file($page) =~ /\]\(([^\s:)]*(?:\.md|\.png|#)[\w#-]*)\)/g;
}
is_deeply(\@broken, [], 'no link is broken') or diag(join "\n", @broken);

for my $page ('README.md', glob 'docs/*.md')
{
	my $script = script_of($page);
	my $needs_cron = $script =~ /\bpg_cron\b|\bcron\.|winnow\.schedule/;
	next if $script !~ /\S/;

  SKIP:
	{
		skip "$page needs pg_cron", 1 if $needs_cron && !$has_cron;
		if ($script =~ /\bhost(addr)?\s*(=|')/)
		{
			fail("$page: an example that names a host must be marked as not run");
			next;
		}

		# The schedules are made, but never started.
		my $node = start_server($page =~ s/\W/_/gr,
			$needs_cron ? ("shared_preload_libraries = pg_cron", 'cron.max_running_jobs = 0') : ());
		$node->safe_psql('postgres', 'CREATE EXTENSION pg_winnow') if $script !~ /CREATE EXTENSION pg_winnow/;
		my ($status, undef, $messages) = $node->psql('postgres', $script);
		is($status, 0, "the examples of $page run") or diag(join "\n", grep { /ERROR|FATAL/ } split /\n/, $messages =~ s/<stdin>/$page/gr);
		$node->stop('immediate');
	}
}

done_testing();
