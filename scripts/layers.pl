# Reports each include that points up or across the layers, which the arguments give from the bottom.
use strict;
use warnings;

my %rank;
@rank{@ARGV} = 0 .. $#ARGV;

# The four stages stand side by side, and the command stands apart from the server's code.
$rank{$_} = $rank{source} for qw(rule check load);
$rank{cli} = -1;

my $faults = 0;
for my $file (glob 'src/*/*.[ch] src/*/*/*.[ch]')
{
	my ($folder) = $file =~ m{^src/(\w+)/};
	open my $source, '<', $file or die "cannot read $file: $!\n";
	while (my $line = <$source>)
	{
		# The server has a catalog/ too, so only our own files count.
		my ($header, $layer) = $line =~ m{^\s*#\s*include\s+"((\w+)/[^"]+)"} or next;
		next if !-e "src/$header" || $layer eq $folder;
		next if $layer ne 'cli' && $rank{$layer} < $rank{$folder};
		print "$file:$.: $folder may not include $header\n";
		$faults++;
	}
	close $source;
}
exit($faults ? 1 : 0);
