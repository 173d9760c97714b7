# The guides to the command work as written. Each sh block runs, and prints what the plain block
# below it shows. A table of cells is typed into the workbook that was last written.
use strict;
use warnings;
use Cwd 'abs_path';
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;
use Winnow 'start_server';
use Workbook qw(read_book type_into write_book);

my $node = start_server('guides');
local @ENV{qw(PGHOST PGPORT PSQLRC)} = ($node->host, $node->port, '/dev/null');

# Some output without its times, and without spaces or empty lines at the ends.
sub steady { return $_[0] =~ s/\d+\.\d s\)/s)/gr =~ s/ +$//mgr =~ s/\n+\z//r; }

sub follow
{
	my ($text) = @_;

	while ($text =~ /^```sh\n(.*?)^```\n(?:```\n(.*?)^```\n)?|^\| Sheet \|[^\n]*\n[^\n]*\n((?:\|[^\n]*\n)+)/msg)
	{
		my ($script, $shown, $cells) = ($1, $2 // '', $3);

		if (defined $cells)
		{
			my ($path) = glob '*.xlsx';
			my $book = read_book($path);

			type_into($book, /\| ([^|]+) /g) for split /\n/, $cells;
			write_book($book, $path);
			next;
		}
		IPC::Run::run([ 'sh', '-c', $script ], '<', \'', '&>', \my $printed);
		is(steady($printed), steady($shown), "$ENV{PGDATABASE}: " . ($script =~ /^(winnow .*)/m ? $1 : $script =~ s/\n.*//sr));
	}
	return;
}

my %pages = map { $_ => abs_path("docs/guides/$_.md") } qw(load-a-file correct-rejects);
for my $guide (sort keys %pages)
{
	$node->safe_psql('postgres', qq{CREATE DATABASE "$guide"});
	local $ENV{PGDATABASE} = $guide;
	chdir PostgreSQL::Test::Utils::tempdir or die "cannot enter a folder: $!";
	follow(slurp_file($pages{$guide}));
}

chdir '/' or die "cannot leave the folder: $!";
done_testing();
