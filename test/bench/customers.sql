-- The benchmark job: :rows legacy customers, all text, of which 12 rules can repair about 99%,
-- and 23 checks. Every case starts with these tables.

-- Whether row n has a flaw that occurs so many times in a thousand; each flaw falls on its own rows.
CREATE FUNCTION flawed(n integer, flaw text, per_thousand integer) RETURNS boolean IMMUTABLE PARALLEL SAFE
RETURN abs(hashint4extended(n, hashtext(flaw)) % 1000) < per_thousand;

CREATE FUNCTION one_of(n integer, VARIADIC choices text[]) RETURNS text IMMUTABLE PARALLEL SAFE
RETURN choices[n % cardinality(choices) + 1];

CREATE TABLE legacy_customer AS
SELECT concat(CASE WHEN flawed(n, 'id', 2) THEN 'Z' ELSE 'C' END, to_char(n, 'FM00000000')) AS id,
       CASE WHEN flawed(n, 'no name', 2) THEN NULL
            ELSE concat(CASE WHEN flawed(n, 'indent', 300) THEN '  ' END,
                        one_of(n, 'Aino', 'Bénédicte', 'Carl', 'Dana', 'Emre', 'Frøya', 'Gita', 'Hugo'),
                        ' ', initcap(left(noise, 9))) END AS name,
       concat(CASE WHEN flawed(n, 'capital', 250) THEN 'Mail' ELSE 'mail' END, n,
              CASE WHEN flawed(n, 'email', 3) THEN '(at)' ELSE '@' END, 'example.com') AS email,
       CASE WHEN flawed(n, 'no phone', 100) THEN 'n/a'
            ELSE format(CASE WHEN flawed(n, 'brackets', 300) THEN '(%s) 555-%s' ELSE '%s-555-%s' END,
                        201 + n % 689, right(to_char(n, 'FM00000000'), 4)) END AS phone,
       concat_ws(' ', n % 9973 + 1, initcap(right(noise, 12)),
                 CASE WHEN flawed(n, 'street', 200) THEN 'Street' ELSE 'St' END) AS street,
       one_of(n, 'Dublin', 'porto', 'San Diego', 'MADRID', 'Graz', 'Reykjavík', 'Osaka') AS city,
       CASE WHEN flawed(n, 'zip', 100) THEN 1000 + n % 8999 ELSE 10000 + n % 89989 END::text AS zip,
       one_of(n, 'US', 'IE', 'PT', 'ES', 'usa', 'AT', 'IS', 'US', 'Germany', 'JP') AS country,
       CASE WHEN flawed(n, 'credit', 2) THEN 'tbd'
            WHEN flawed(n, 'dollar', 150) THEN '$' || (cents / 1000.0)::numeric(12, 2)
            ELSE (cents / 100.0)::numeric(12, 2)::text END AS credit,
       CASE WHEN flawed(n, 'created', 2) THEN '2019-04-31'
            ELSE to_char(date '1999-06-01' + n % 9001, 'YYYY-MM-DD') END AS created,
       CASE WHEN flawed(n, 'no terms', 200) THEN NULL ELSE (n % 397)::text END AS terms,
       one_of(n, 'A', 'A', 'a', 'B', 'A', 'I') AS status
FROM generate_series(1, :rows) AS n,
     LATERAL (SELECT md5(n::text) AS noise, abs(hashint4(n) % 9000000) AS cents OFFSET 0) AS drawn;
VACUUM ANALYZE legacy_customer;

CREATE TABLE customer (
    id text PRIMARY KEY, name varchar(40) NOT NULL, email text NOT NULL, phone text,
    street varchar(60), city varchar(30) NOT NULL, zip text, country text NOT NULL,
    credit numeric(12, 2), created date NOT NULL, terms integer, status text
);

CREATE TABLE job_rule (priority integer, name text, field text, filter text, new_value text);
COPY job_rule FROM STDIN (DELIMITER ';');
10;name_spaces;name;name <> btrim(name);btrim(name)
20;email_case;email;email <> lower(email);lower(email)
30;phone_unknown;phone;phone = 'n/a';NULL
40;phone_brackets;phone;phone LIKE '(%';translate(phone, '()', '')
50;street_suffix;street;street LIKE '% Street';replace(street, ' Street', ' St')
60;city_capitals;city;city <> initcap(city);initcap(city)
70;zip_zeros;zip;length(zip) < 5;lpad(zip, 5, '0')
80;credit_sign;credit;credit LIKE '$%';substr(credit, 2)
90;terms_unknown;terms;terms IS NULL;'30'
100;status_case;status;status = 'a';upper(status)
110;country_us;country;country = 'usa';'US'
120;country_de;country;country = 'Germany';'DE'
\.

-- "derived" marks the checks that the definition of the customer table already makes.
CREATE TABLE job_check (path, kind, value, derived) AS
SELECT path, 'required', NULL::jsonb, true FROM unnest('{id,name,email,city,country,created}'::text[]) AS path
UNION ALL
SELECT path, 'pattern', to_jsonb(pattern), false
FROM (VALUES ('id', '^C[0-9]{8}$'), ('country', '^[A-Z]{2}$'), ('zip', '^[0-9]{5}(-[0-9]{4})?$'),
             ('phone', '^\+?[0-9][0-9 -]{6,18}$'),
             ('email', '^[A-Za-z0-9._%+-]+@[A-Za-z0-9.-]+\.[A-Za-z]{2,}$')) AS patterns (path, pattern)
UNION ALL
VALUES ('name', 'max_length', jsonb '40', true), ('street', 'max_length', '60', true),
       ('city', 'max_length', '30', true), ('name', 'min_length', '2', false),
       ('credit', 'type', '"number"', true), ('credit', 'minimum', '0', false), ('credit', 'maximum', '100000', false),
       ('terms', 'type', '"integer"', true), ('terms', 'minimum', '0', false), ('terms', 'maximum', '500', false),
       ('created', 'type', '"date"', true), ('status', 'enum', '["A", "B", "I"]', false);

-- The checks as winnow.check_table takes them.
CREATE TABLE check_list (checks) AS
SELECT jsonb_agg(jsonb_strip_nulls(to_jsonb(c) - 'derived')) FROM job_check AS c;

-- The job's rules on a source, and its checks on a target, for pg_winnow.
CREATE PROCEDURE add_job_rules(scope text) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM winnow.add_rule(scope, priority, name, assign => field || ' = ' || new_value, filter => filter)
    FROM job_rule;
END $$;

CREATE PROCEDURE add_job_checks(target text) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM winnow.add_check(target, path, kind, value #>> '{}') FROM job_check WHERE NOT derived;
END $$;

-- The whole job, as the target "customer" with the source "legacy".
CREATE PROCEDURE add_job(mode text DEFAULT 'insert') LANGUAGE plpgsql AS $$
BEGIN
    PERFORM winnow.add_target('customer', 'customer', mode => mode);
    PERFORM winnow.add_source('customer', 'legacy', origin => 'legacy_customer');
    CALL add_job_rules('customer.legacy');
    CALL add_job_checks('customer');
END $$;
