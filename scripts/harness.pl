# Runs test files side by side through scripts/test-file, and ends with "N passed, N failed".
use strict;
use warnings;
use TAP::Harness;

my $harness = TAP::Harness->new(
	{
		exec => ['scripts/test-file'],
		jobs => $ENV{JOBS} // 2,
		verbosity => $ENV{VERBOSE} // 0,
		failures => 1,
		comments => 1,
		timer => 1,
	});
my $results = $harness->runtests(@ARGV);

# A file that died part-way has failed, even if each test that it reached passed.
my $died = grep { $_->has_problems && !$_->failed } $results->parsers;
my $skipped = $results->skipped + grep { $_->skip_all } $results->parsers;
my $failed = $results->failed + $died;

print "$skipped skipped\n" if $skipped;
printf "%d passed, %d failed\n", $results->passed - $results->skipped, $failed;
exit($failed ? 1 : 0);
