ALTER TABLE winnow._target ADD exclusive boolean NOT NULL DEFAULT false;
DROP FUNCTION winnow.add_target, winnow.alter_target;

