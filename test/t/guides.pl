# The guides work as written. Each sh or sql block runs, and prints what the plain block below it
# shows. A table of cells is typed into the workbook that was last written.
use strict;
use warnings;
use Cwd 'abs_path';
use File::Basename;
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;
use Winnow 'start_server';
use Workbook qw(read_book type_into write_book);

my $node = start_server('guides');
local @ENV{qw(PGHOST PGPORT PSQLRC)} = ($node->host, $node->port, '/dev/null');

# Some output without its times, its empty results, and spaces or empty lines at the ends.
sub steady
{
	my ($output) = @_;

	$output =~ s/^ \S.*\n-[-+]*\n[ |]*\n\(1 row\)\n\n//mg;
	return $output =~ s/\d+\.\d s\)/s)/gr =~ s/ +$//mgr =~ s/\n+\z//r;
}

sub follow
{
	my ($text) = @_;

	while ($text =~ /^```(sh|sql)\n(.*?)^```\n(?:```\n(.*?)^```\n)?|^\| Sheet \|[^\n]*\n[^\n]*\n((?:\|[^\n]*\n)+)/msg)
	{
		my ($language, $script, $shown, $cells) = ($1, $2, $3 // '', $4);

		if (defined $cells)
		{
			my ($path) = glob '*.xlsx';
			my $book = read_book($path);

			type_into($book, /\| ([^|]+) /g) for split /\n/, $cells;
			write_book($book, $path);
			next;
		}
		my @command = $language eq 'sh' ? ([ 'sh', '-c', $script ], '<', \'') : ([ 'psql', '-q' ], '<', \$script);

		IPC::Run::run(@command, '&>', \my $printed);
		is(steady($printed), steady($shown), "$ENV{PGDATABASE}: " . ($script =~ /^(winnow .*)/m ? $1 : $script =~ s/\n.*//sr));
	}
	return;
}

my %pages = map { basename($_, '.md') => abs_path($_) } glob 'docs/guides/*.md';
for my $guide (sort keys %pages)
{
	$node->safe_psql('postgres', qq{CREATE DATABASE "$guide"});
	local $ENV{PGDATABASE} = $guide;
	chdir PostgreSQL::Test::Utils::tempdir or die "cannot enter a folder: $!";
	follow(slurp_file($pages{$guide}));
}

chdir '/' or die "cannot leave the folder: $!";
done_testing();
