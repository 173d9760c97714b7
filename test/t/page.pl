# The sign-off page in a browser: its figures, its layout on a phone, and that users' text stays text.
use strict;
use warnings;
use JSON::PP 'decode_json';
use PostgreSQL::Test::Utils;
use Test::More;
use Winnow 'start_server';

my ($chromium) = grep { -x } $ENV{CHROMIUM} // (), map { "$_/chromium" } split /:/, $ENV{PATH};
plan skip_all => 'there is no chromium on PATH, or in CHROMIUM' unless $chromium;

my $node = start_server('page');
my $folder = PostgreSQL::Test::Utils::tempdir();

# The page has no script, so this one frames it at a phone's width and reports what it sees.
my $probe = <<'HTML';
<!DOCTYPE html><meta charset="utf-8"><pre></pre><script>
function look(page) {
  const all = selector => [...page.querySelectorAll(selector)];
  const words = node => node.textContent.replace(/\s+/g, ' ').replace(/\u2212/g, '-').trim();
  const lines = section => all(`#${section} tbody tr`).map(row => [...row.querySelectorAll('data')].map(words).join(' '));
  const share = bar => Math.round(100 * bar.offsetWidth / bar.parentNode.offsetWidth);
  document.querySelector('pre').textContent = encodeURIComponent(JSON.stringify({
    verdict: words(page.querySelector('.sentence')), figures: all('.figures b').map(words).join(' '),
    steps: all('.step b').map(words).join(' '), bars: all('.track span').map(share).join(' '),
    totals: lines('totals'), reasons: lines('reasons'), trend: lines('trend').length,
    texts: Object.fromEntries(all('header, section').map(part => [part.id || 'header', words(part)])),
    active: all('script, img, link, iframe, object, form, [src], [onerror], a:not([href^="#"])').length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth}));
}
</script><iframe width="360" onload="look(this.contentDocument)" srcdoc="PAGE"></iframe>
HTML

sub browse
{
	my ($run) = @_;
	my $html = $node->safe_psql('postgres', "SELECT winnow.report($run)") =~ s/&/&amp;/gr =~ s/"/&quot;/gr;
	append_to_file("$folder/$run.html", $probe =~ s/PAGE/$html/r);
	local $ENV{HOME} = $folder;
	delete local $ENV{LD_PRELOAD};    # the browser does not start under a sanitizer
	my ($dom, $log) = run_command([
		$chromium, qw(--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
		  --disable-component-update --disable-sync --dump-dom), $> == 0 ? '--no-sandbox' : (),
		"--user-data-dir=$folder/profile$run", "file://$folder/$run.html" ]);
	my ($seen) = $dom =~ m{<pre>(.+?)</pre>} or BAIL_OUT("the browser showed nothing: $log");
	return decode_json($seen =~ s/%(..)/chr hex $1/ger);
}

my $mark = q{"><script>alert(1)</script><img src=x onerror=1>&amp;};
$node->safe_psql('postgres', <<'SQL' =~ s/MARK/$mark/gr);
CREATE EXTENSION pg_winnow;
CREATE TABLE bill (id integer PRIMARY KEY, "<script>" varchar(60) NOT NULL, amount numeric(12, 2));
CREATE TABLE "<script>old" (id, "<script>", amount) AS
SELECT n::text, CASE WHEN n > 400 THEN ' MARK' END,
       CASE n WHEN 401 THEN 'MARK' WHEN 402 THEN repeat('9', 80) || 'x' ELSE '1000.25' END
FROM generate_series(1, 2000) AS n;
SELECT winnow.add_target('bill', 'bill', totals => '{amount}', description => 'MARK');
SELECT winnow.add_source('bill', 'old', '"<script>old"');
SELECT winnow.add_rule('bill.old', 10, 'late', 'delete', filter => 'id::integer > 1500', description => 'MARK');
SELECT winnow.add_rule('bill.old', 20, 'trim', assign => '"<script>" = trim("<script>")', comment => 'MARK');
SELECT winnow.add_check('bill', 'id', 'maximum', '1499', 'warning', message => 'MARK');
SELECT winnow.add_audit('bill.old', 'names', rule => 'trim', description => 'MARK');
SELECT winnow.try_run('bill', dry_run => true), winnow.try_run('bill');
SELECT winnow.mark_sample(max(sample_id), 'wrong', 'MARK') FROM winnow.audit_results;
SELECT winnow.write_off(max(reject_id), 'MARK') FROM winnow.rejects;
SELECT winnow.add_rule('bill.old', 30, 'round', assign => 'amount = round(amount::numeric)');
SELECT winnow.try_run('bill');
SQL

my $page = browse(2);
is($page->{verdict}, 'All 2,000 rows are accounted for: 1,098 were loaded, 500 left out on purpose and 402 rejected.', 'the verdict');
is($page->{figures}, '2,000 1,098 402 0', 'the main figures');
is($page->{steps}, '2,000 -500 -402 1,098', 'the waterfall goes from read to loaded');
is($page->{bars}, '100 25 20 55', 'and its bars are to scale');
is_deeply($page->{totals}, ['1,998,499.50 -500,125.00 -400,100.00 1,098,274.50'], 'the control total');
like($page->{texts}{totals}, qr/2 unreadable/, 'with the amounts that could not be read');
is_deeply($page->{reasons}, [ 400, 2 ], 'the rejects by reason');
is($page->{trend}, 2, 'the trend has the rehearsal, and no later run');
like($page->{texts}{cover}, qr/SHA-256 [0-9a-f]{64}.*<script>old.*XXH3 [0-9a-f]{16}/, 'the cover has the hash and the checksum');
like($page->{texts}{$_}, qr/\Q$mark\E/, "markup stays text in the $_") for qw(header warnings rules samples corrections);
like($page->{texts}{reasons}, qr/<script> is missing.*<script>alert/, 'and in names and rejected values');
is($page->{active}, 0, 'nothing in the page runs or is fetched');
is($page->{overflow}, 0, 'it fits a phone');

$page = browse(3);
is($page->{verdict}, 'This run failed, and loaded nothing.', 'a failed run says so');
like($page->{texts}{verdict}, qr/rule "round".*row 401.*\Q$mark\E/, 'with its cause, as text');
is("$page->{active} $page->{overflow}", '0 0', 'and is as harmless and as narrow');

done_testing();
