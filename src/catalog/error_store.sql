CREATE TABLE winnow._error_code (
    owner       regrole,
    code        text,
    description text NOT NULL,
    PRIMARY KEY (owner, code)
);

CREATE TABLE winnow._error_profile (
    owner       regrole,
    name        text,
    metadata    text[],
    retention   interval,
    description text,
    PRIMARY KEY (owner, name)
);

CREATE FUNCTION winnow.add_error_code(code text, description text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_error_code';
COMMENT ON FUNCTION winnow.add_error_code IS 'Describes a code that checks and cancel_batch give, or replaces its description.';

CREATE FUNCTION winnow.drop_error_code(code text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_error_code';
COMMENT ON FUNCTION winnow.drop_error_code IS 'Removes an error code. The batches and findings that have it keep it.';

CREATE FUNCTION winnow.add_error_profile(
    name text, metadata text[] = NULL, retention interval = NULL, description text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_error_profile';
COMMENT ON FUNCTION winnow.add_error_profile IS 'Names the metadata to keep with a cancelled batch, and how long its bytes stay.';

CREATE FUNCTION winnow.alter_error_profile(
    name text, metadata text[] = NULL, retention interval = NULL, description text = NULL, reset text[] = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_alter_error_profile';
COMMENT ON FUNCTION winnow.alter_error_profile IS 'Changes the given arguments of an error profile, and resets those named in reset.';

CREATE FUNCTION winnow.drop_error_profile(name text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_error_profile';
COMMENT ON FUNCTION winnow.drop_error_profile IS 'Removes an error profile that no source uses.';

CREATE VIEW winnow.error_profiles WITH (security_barrier) AS
SELECT name, metadata, retention, description, owner FROM winnow._error_profile WHERE winnow._sees(owner);
COMMENT ON VIEW winnow.error_profiles IS 'Your error profiles.';

CREATE VIEW winnow.error_codes WITH (security_barrier) AS
SELECT code, described.description, described.owner, coalesce(used.batches, 0) AS batches, coalesce(used.findings, 0) AS findings
FROM (SELECT code, description, owner FROM winnow._error_code WHERE winnow._sees(owner)
      UNION ALL VALUES ('unreadable', 'The file cannot be read', NULL::regrole),
                       ('bad_header', 'The file''s columns are not the source''s', NULL),
                       ('too_many_rejects', 'The file is past the target''s max_rejects', NULL),
                       ('failed_validation', 'A validation failed with the file loaded', NULL),
                       ('empty_replacement', 'The file would leave its target empty', NULL),
                       ('too_many_missing', 'The file lacks more rows than the target''s max_missing allows', NULL),
                       ('out_of_order', 'The file is older than a version in the target''s history', NULL),
                       ('bad_record', 'A record cannot be split into its columns', NULL),
                       ('bad_bytes', 'A record is not text in the file''s encoding', NULL)) AS described
FULL JOIN (SELECT code, sum(batches)::bigint AS batches, sum(findings)::bigint AS findings
           FROM (SELECT code, 1 AS batches, 0 AS findings FROM winnow.batches
                 UNION ALL SELECT code, 0, findings FROM winnow.reasons) AS uses
           WHERE code IS NOT NULL GROUP BY code) AS used USING (code);
COMMENT ON VIEW winnow.error_codes IS 'The one list of codes for batches and rows, with how often each was given. Built-in ones have no owner.';
