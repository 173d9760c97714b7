# Reports each circle of calls among the C files, from the symbols in their objects. Build first.
use strict;
use warnings;

# The command is a program of its own, so its symbols are apart from the library's.
my (%defined_in, %needs);
for my $file (glob 'src/*.c src/*/*.c src/*/*/*.c')
{
	my $program = $file =~ m{^src/cli/} ? 'cli' : 'library';
	open my $symbols, '-|', 'nm', '-gP', $file =~ s/c$/o/r or die "cannot run nm: $!\n";
	while (my $line = <$symbols>)
	{
		my ($symbol, $type) = split q{ }, $line;
		$type eq 'U' ? push @{ $needs{$file} }, "$program $symbol" : ($defined_in{"$program $symbol"} = $file);
	}
	close $symbols or die "$file has not been built\n";
}

# For each file, the files that it calls, with one of the symbols that it needs of each.
my %calls;
for my $file (keys %needs)
{
	$calls{$file}{ $defined_in{$_} } = (split q{ })[1] for grep { $defined_in{$_} } @{ $needs{$file} };
}

# Walks depth first. A call of a file that is on the path closes a circle.
my %visited;
my $circles = 0;

sub visit
{
	my @path = @_;
	my $file = $path[-1];
	$visited{$file} = 1;
	for my $called (sort keys %{ $calls{$file} })
	{
		my ($start) = grep { $path[$_] eq $called } 0 .. $#path;
		if (defined $start)
		{
			my @circle = (@path[ $start .. $#path ], $called);
			print join(' ', map { "$circle[$_] ($calls{$circle[$_]}{$circle[$_ + 1]})" } 0 .. $#circle - 1), " $called\n";
			$circles++;
		}
		visit(@path, $called) if !$visited{$called};
	}
	return;
}

$visited{$_} or visit($_) for sort keys %calls;
exit($circles ? 1 : 0);
