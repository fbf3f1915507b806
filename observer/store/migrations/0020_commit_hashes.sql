-- Finds a commit and its lessons by the start of the hash. A damaged row must not stop the step.
CREATE INDEX revisions_by_commit
ON revisions (CASE WHEN json_valid(state) THEN substr(json_extract(state, '$.commit'), 1, 7) END);
