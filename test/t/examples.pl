# The worked examples that live beside the public data run as they are. Each asserts its own results.
use strict;
use warnings;
use PostgreSQL::Test::Utils;
use Test::More;
use Winnow 'start_server';

my $folder = '../shared/examples';
plan skip_all => 'the examples are absent' unless -d $folder;

my $node = start_server('examples', 'client_min_messages = error', 'plpgsql.check_asserts = on');

# test/pgtap/beers.sql runs the third example.
for my $name (qw(rekey feeds))
{
	$node->safe_psql('postgres', "CREATE DATABASE $name");
	my ($status, undef, $errors) = $node->psql($name, "\\cd $folder\n\\i $name.sql");

	is("$status $errors", '0 ', "$name.sql meets all its assertions");
}

done_testing();
