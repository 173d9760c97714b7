# shellcheck shell=bash
# Orders with three lines each in a JSON array, into two tables, beside two INSERT statements that check nothing.

setup() {
    sql <<'END'
CREATE TABLE old_sale AS
SELECT id, created, jsonb_build_array(line || '{"sku": "a"}', line || '{"sku": "b"}', line || '{"sku": "c"}')::text AS lines
FROM legacy_customer, jsonb_build_object('qty', length(name), 'price', 2.5) AS line WHERE created <> '2019-04-31';
CREATE TABLE sale (id text PRIMARY KEY, created date);
CREATE TABLE sale_line (id text, sku text, qty integer, price numeric, PRIMARY KEY (id, sku));
SELECT winnow.add_target('sale', 'sale', area => 'sales'), winnow.add_source('sale', 'old', origin => 'old_sale');
SELECT winnow.add_target('sale_line', 'sale_line', area => 'sales'),
       winnow.add_source('sale_line', 'old', from_source => 'sale.old', columns => '{id,sku,qty,price}', options => '{"records": "lines"}');
VACUUM ANALYZE old_sale;
END
}

round() {
    local expected
    sql -c 'TRUNCATE sale, sale_line' -c CHECKPOINT
    timed children_sql "INSERT INTO sale SELECT id, created::date FROM old_sale;
        INSERT INTO sale_line SELECT id, l.* FROM old_sale, jsonb_to_recordset(lines::jsonb) AS l (sku text, qty integer, price numeric)"
    expected=$(digest sale_line)
    sql -c 'TRUNCATE sale, sale_line' -c CHECKPOINT
    timed children_winnow "CALL winnow.run('sales')"
    [ "$(digest sale_line)" = "$expected" ] || die 'the lines differ'
}

summary() {
    ratio children_winnow children_sql
}
