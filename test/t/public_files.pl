# "winnow load" on public data: csv-spectrum, Northwind, OurAirports and USGS earthquakes.
use strict;
use warnings;
use File::Basename;
use JSON::PP qw(decode_json);
use PostgreSQL::Test::Utils;
use Test::More;
use Winnow qw(start_server);

my $data = '../shared/data';
plan skip_all => 'the public data is absent' unless -d $data;

my $node = start_server('public_files');
local @ENV{qw(PGHOST PGPORT PGDATABASE)} = ($node->host, $node->port, 'postgres');

sub sql { return $node->safe_psql('postgres', $_[0]); }
sub load { return decode_json((run_command([ 'winnow', 'load', '--json', @_ ]))[0]); }

for my $file (glob "$data/csv-spectrum/csvs/*.csv")
{
	my $name = basename($file, '.csv');
	my $expected = decode_json(slurp_file("$data/csv-spectrum/json/$name.json"));

	sql("CREATE TABLE case_$name (n serial, " . join(', ', map { qq{"$_" text} } keys %{ $expected->[0] }) . ')');
	load("case_$name", $file);
	is_deeply(decode_json(sql("SELECT jsonb_agg(to_jsonb(loaded) - 'n' ORDER BY n) FROM case_$name AS loaded")), $expected, "csv-spectrum: $name");
}

# Loads a file into a typed table, and compares that with what COPY makes of it.
sub loads_as_copy
{
	my ($set, $name, $definition, $null) = @_;
	my $table = "${set}_$name";
	my $file = "$data/$set/$name.csv";

	sql("CREATE TABLE $table ($definition); CREATE TABLE copied (LIKE $table);\n\\copy copied FROM '$file' CSV HEADER NULL '$null'");
	is(load($table, $file, $null eq '' ? () : ('--nulls', $null))->{status}, 'succeeded', "$set: $name loads");
	is(sql("SELECT count(*) FROM ((TABLE copied EXCEPT ALL TABLE $table) UNION ALL (TABLE $table EXCEPT ALL TABLE copied)) AS d; DROP TABLE copied"),
		0, 'with the rows that COPY reads');
	return;
}

my $address = 'address varchar(60), city varchar(30), region varchar(15), postal_code varchar(10), country varchar(15)';
my $firm = "company_name varchar(40) NOT NULL, contact_name varchar(30), contact_title varchar(30), $address, phone varchar(24), fax varchar(24)";
loads_as_copy('northwind', @$_, 'NULL') for (
	[ categories => 'category_id smallint PRIMARY KEY, category_name varchar(15) NOT NULL, description text, picture text' ],
	[ customers => "customer_id char(5) PRIMARY KEY, $firm" ],
	[ suppliers => "supplier_id smallint PRIMARY KEY, $firm, home_page text" ],
	[ shippers => 'shipper_id smallint PRIMARY KEY, company_name varchar(40) NOT NULL, phone varchar(24)' ],
	[ regions => 'region_id smallint PRIMARY KEY, region_description text NOT NULL' ],
	[ territories => 'territory_id varchar(20) PRIMARY KEY, territory_description text, region_id smallint REFERENCES northwind_regions' ],
	[   employees => 'employee_id smallint PRIMARY KEY, last_name text NOT NULL, first_name text, title text, title_of_courtesy text, '
		  . "birth_date date, hire_date date, $address, home_phone text, extension varchar(4), photo text, notes text, "
		  . 'reports_to smallint REFERENCES northwind_employees, photo_path text' ],
	[   employee_territories => 'employee_id smallint REFERENCES northwind_employees, '
		  . 'territory_id varchar(20) REFERENCES northwind_territories, PRIMARY KEY (employee_id, territory_id)' ],
	[   products => 'product_id smallint PRIMARY KEY, product_name text NOT NULL, supplier_id smallint REFERENCES northwind_suppliers, '
		  . 'category_id smallint REFERENCES northwind_categories, quantity_per_unit text, unit_price numeric(10, 2), '
		  . 'units_in_stock smallint, units_on_order smallint, reorder_level smallint, discontinued boolean NOT NULL' ],
	[   orders => 'order_id integer PRIMARY KEY, customer_id char(5) REFERENCES northwind_customers, '
		  . 'employee_id smallint REFERENCES northwind_employees, order_date date, required_date date, shipped_date date, '
		  . 'ship_via smallint REFERENCES northwind_shippers, freight numeric(10, 2), ship_name text, ship_address text, '
		  . 'ship_city text, ship_region text, ship_postal_code text, ship_country text' ],
	[   order_details => 'order_id integer REFERENCES northwind_orders, product_id smallint REFERENCES northwind_products, '
		  . 'unit_price numeric(10, 2), quantity smallint CHECK (quantity > 0), discount real, PRIMARY KEY (order_id, product_id)' ]);

my $runway_end = 'X_ident text, X_latitude_deg float8, X_longitude_deg float8, X_elevation_ft integer, X_heading_deg_t numeric, X_displaced_threshold_ft integer';
loads_as_copy('ourairports', @$_, '') for (
	[ countries => 'id integer PRIMARY KEY, code char(2) NOT NULL UNIQUE, name text, continent char(2) NOT NULL, wikipedia_link text, keywords text' ],
	[   regions => 'id integer PRIMARY KEY, code text UNIQUE, local_code text, name text, continent char(2), '
		  . 'iso_country char(2) REFERENCES ourairports_countries (code), wikipedia_link text, keywords text' ],
	[   navaids => 'id integer PRIMARY KEY, filename text, ident text, name text, type text, frequency_khz integer, latitude_deg float8, '
		  . 'longitude_deg float8, elevation_ft integer, iso_country char(2) REFERENCES ourairports_countries (code), '
		  . 'dme_frequency_khz integer, dme_channel text, dme_latitude_deg float8, dme_longitude_deg float8, dme_elevation_ft integer, '
		  . 'slaved_variation_deg numeric, magnetic_variation_deg numeric, usage_type text, power text, associated_airport text' ],
	[   runways => 'id integer PRIMARY KEY, airport_ref integer, airport_ident text, length_ft integer, width_ft integer, surface text, '
		  . 'lighted boolean, closed boolean, ' . join(', ', map { $runway_end =~ s/X/$_/gr } qw(le he)) ]);

my $quakes = "$data/usgs-earthquakes/earthquakes.json";
sql('CREATE TABLE quake (id text PRIMARY KEY, properties jsonb, geometry jsonb)');
is(load('quake', $quakes, '--records', 'features')->{rows_loaded}, scalar @{ decode_json(slurp_file($quakes))->{features} }, 'USGS: every feature loads');

done_testing();
