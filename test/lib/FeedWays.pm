# Takes each kind of feed through each way of running it. The tables may be anywhere.
package FeedWays;

use strict;
use warnings;
use Exporter 'import';
use PostgreSQL::Test::Utils;
use Test::More;
use Winnow 'run_winnow';

our @EXPORT_OK = qw(check_feeds);

# The second delivery updates the key 1, has a bad value for 2, removes 3 if it can, and adds 5.
my %snapshots = (
	columns => 'id integer PRIMARY KEY, v integer NOT NULL', shown => 'id, v',
	first => 'id,v 1,1 2,2 3,3 4,4', second => 'id,v 1,10 2,x 4,4 5,5',
	before => '1:1 2:2 3:3 4:4', after => '1:10 2:2 4:4 5:5', fixed => '1:10 2:20 4:4 5:5',
	counts => '+1 ~1 -1', fates => 'loaded rejected unchanged loaded',
	mode => 'sync', target => '', source => "columns => '{id,v}'");
my %history = (
	%snapshots,
	columns => 'id integer, v integer NOT NULL, since timestamptz, until timestamptz, PRIMARY KEY (id, since)',
	shown => "id, v, CASE WHEN until IS NOT NULL THEN 'old' END", target => ", key => '{id}', history => '{since,until}'",
	after => '1:10 1:1:old 2:2 3:3:old 4:4 5:5', fixed => '1:10 1:1:old 2:20 2:2:old 3:3:old 4:4 5:5');
my %log = (
	first => 'seq,op,id,v 1,I,1,1 2,I,2,2 3,I,3,3 9,I,4,4', second => 'seq,op,id,v 12,U,1,10 11,U,1,x 13,U,2,x 14,D,3, 8,D,4, 15,I,5,5',
	fates => 'loaded merged rejected loaded merged loaded', mode => 'merge',
	source => "columns => '{seq,op,id,v}', latest_by => 'seq::integer', delete_when => 'op = ''D'''");
my %kinds = (
	snapshot => \%snapshots,
	marked => {
		%snapshots,
		columns => "$snapshots{columns}, note text DEFAULT 'on'", shown => "id, v, nullif(note, 'on')", target => ", on_remove => 'note = ''off'''",
		after => '1:10 2:2 3:3:off 4:4 5:5', fixed => '1:10 2:20 3:3:off 4:4 5:5'
	},
	history => \%history,
	log => { %snapshots, %log },
	log_history => { %history, %log },
	layout => {
		%snapshots,
		columns => "$snapshots{columns}, note text, city text", shown => 'id, v, note, city', mode => 'merge',
		source => qq(columns => '{id,v,note}', options => '{"extra_columns": "add", "absent": "keep"}'),
		first => 'id,v,note 1,1,a 2,2,b', second => 'id,city,v 1,Oslo,10 2,Rome,x 5,Bern,5', fates => 'loaded rejected loaded',
		before => '1:1:a 2:2:b', after => '1:10:a:Oslo 2:2:b 5:5:Bern', fixed => '1:10:a:Oslo 2:20:b:Rome 5:5:Bern', counts => '+1 ~1 -0'
	},
	watermark => {
		%snapshots,
		mode => 'merge', source => "'watermark_in', watermark => 'seq', overlap => '1'", origin => 'seq integer, id integer, v text',
		first => '10,1,1 20,2,2 30,3,3', second => '40,1,10 50,2,x 60,5,5', fates => 'loaded loaded rejected unchanged',
		before => '1:1 2:2 3:3', after => '1:10 2:2 3:3 5:5', fixed => '1:10 2:20 3:3 5:5', counts => '+1 ~1 -0'
	});

my ($node, $name, $kind);

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', "SET client_min_messages = error; $sql"); }
sub rows { return sql("SELECT string_agg(line, ' ' ORDER BY line COLLATE \"C\") FROM (SELECT concat_ws(':', $kind->{shown}) FROM $name) AS t (line)"); }
sub lines { my ($day) = @_; return $kind->{$day} =~ s/ /\n/gr . "\n"; }
sub winnow { my ($input, @arguments) = @_; return run_winnow($input, @arguments, '-d', $node->connstr('postgres')); }
sub last_run { return sql("SELECT max(run_id) FROM winnow.runs WHERE split_part(scope, '.', 1) = '$name' AND kind <> 'undo' AND undone_by IS NULL"); }
sub outcome { return sql("SELECT format('%s +%s ~%s -%s%s', status, rows_inserted, rows_updated, rows_removed, ': ' || error) FROM winnow.runs WHERE run_id = " . last_run()); }

sub deliver
{
	my ($day) = @_;

	return sql("SELECT winnow.add_batch('$name', '$day.csv', '" . lines($day) . "')") unless $kind->{origin};
	return sql("DELETE FROM ${name}_in WHERE seq > 30;\nCOPY ${name}_in FROM STDIN (FORMAT csv);\n" . lines($day) . "\\.\n");
}

# Holds the last run to the second delivery, and takes it back.
sub check_and_undo
{
	my ($way) = @_;

	is(outcome() . ' ' . rows(), "partial $kind->{counts} $kind->{after}", "$name: $way");
	sql('SELECT winnow.undo(' . last_run() . ')');
	is(rows(), $kind->{before}, "$name: $way, undone");
	return;
}

sub check_by_sql
{
	deliver('second');
	sql("SELECT winnow.try_run('$name', dry_run => true)");
	is(outcome() . ' ' . rows(), "partial $kind->{counts} $kind->{before}", "$name: a dry run");
	sql("CALL winnow.run('$name')");

	# An origin's rows come in no fixed order.
	my $order = $kind->{origin} ? 'name' : 'n';
	is(sql("SELECT string_agg(name, ' ' ORDER BY $order) FROM winnow.runs, generate_series(1, rows_read) AS n, winnow.trace(run_id, '$name', n) "
		  . "WHERE step = 'fate' AND run_id = " . last_run()), $kind->{fates}, "$name: the trace of each row");
	sql(qq(SELECT winnow.fix(reject_id, '{"v": "20"}', 'a slip') FROM winnow.rejects WHERE target = '$name' AND state = 'open';
	       SELECT winnow.reprocess('$name')));
	is(outcome() . ' ' . rows(), "succeeded +0 ~1 -0 $kind->{fixed}", "$name: reprocessing");
	sql('SELECT winnow.undo(' . last_run() . ')');
	check_and_undo('a run');
	sql("SELECT winnow.withdraw(correction_id, 'done') FROM winnow.corrections WHERE target = '$name' AND state = 'standing'");
	return;
}

sub check_by_interface
{
	deliver('second');
	is(sql(<<"SQL") . ' ' . rows(), "waiting $kind->{before}", "$name: a review waits");
SELECT winnow.add_interface('${name}_night', 'sales', 'ops'), winnow.add_event('${name}_night', 1, 'check', 'validate', '$name'),
       winnow.add_event('${name}_night', 2, 'look', 'review'), winnow.add_event('${name}_night', 3, 'load', 'run', '$name') \\g /dev/null
SELECT status FROM winnow.try_run('${name}_night');
SQL
	sql("SELECT winnow.accept(run_id, 'fine') FROM winnow.runs WHERE scope = '${name}_night'");
	check_and_undo('an interface');
	return;
}

sub check_by_files
{
	my $folder = PostgreSQL::Test::Utils::tempdir;

	append_to_file("$folder/second.csv", lines('second'));
	utime time - 60, time - 60, "$folder/second.csv";
	sql("SELECT winnow.collect('$name', '$folder'); CALL winnow.run('$name')");
	check_and_undo('collect');
	sql("SELECT winnow.alter_target('$name', mode => '" . ($kind->{mode} eq 'sync' ? 'merge' : 'sync') . "')");
	is(winnow(lines('second'), 'load', $name, '--mode', $kind->{mode})->{code}, 3, "$name: the command tells of the reject");
	check_and_undo('winnow load --mode');
	sql("SELECT winnow.alter_target('$name', mode => '$kind->{mode}')");
	return;
}

# The exported definitions take the place of the registered ones, and load both deliveries.
sub check_export
{
	my $script = sql("SELECT winnow.export('$name')");

	sql("SELECT winnow.drop_interface('${name}_night'), winnow.drop_target('$name'); DELETE FROM $name");
	sql("DELETE FROM ${name}_in") if $kind->{origin};
	sql($script);
	for my $day (qw(first second))
	{
		deliver($day);
		sql("CALL winnow.run('$name')");
	}
	check_and_undo('its export');
	return;
}

# Takes a server, and a function that gives the SQL to make a table from its name and its columns.
sub check_feeds
{
	($node, my $create) = @_;
	for my $next (sort keys %kinds)
	{
		($name, $kind) = ($next, $kinds{$next});
		sql($create->($name, $kind->{columns}));
		sql($create->("${name}_in", $kind->{origin})) if $kind->{origin};
		sql("SELECT winnow.add_target('$name', '$name', '$kind->{mode}'$kind->{target}), winnow.add_source('$name', 'file', $kind->{source})");
		deliver('first');
		sql("CALL winnow.run('$name')");
		check_by_sql();
		check_by_interface();
		check_by_files() unless $kind->{origin};
		check_export();
	}
	return;
}

1;
