-- Who was paid, for which project, and how sure the cost is. Older rows have no `cost_source`.
ALTER TABLE attempts ADD COLUMN provider TEXT NOT NULL DEFAULT '';
ALTER TABLE attempts ADD COLUMN project TEXT NOT NULL DEFAULT '';
ALTER TABLE attempts ADD COLUMN cost_source TEXT NOT NULL DEFAULT '';
ALTER TABLE attempts ADD COLUMN cost_estimated REAL NOT NULL DEFAULT 0;
ALTER TABLE attempts ADD COLUMN unpriced_requests INTEGER NOT NULL DEFAULT 0;
ALTER TABLE attempts ADD COLUMN awaits TEXT NOT NULL DEFAULT '';  -- these two are for cache.keep_warm
ALTER TABLE attempts ADD COLUMN steps_share REAL NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN project TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN cost_estimated REAL NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN unpriced_requests INTEGER NOT NULL DEFAULT 0;

-- Money by quarter hour since 1970, since every time zone's days begin on one.
-- `requests` counts the attempts that answered or may be billed, but not pings. Quarter 0 holds all that has been rolled up.
CREATE TABLE spending (
    quarter INTEGER NOT NULL, provider TEXT NOT NULL, route TEXT NOT NULL, model TEXT NOT NULL, project TEXT NOT NULL,
    requests INTEGER NOT NULL, cost REAL NOT NULL, cost_estimated REAL NOT NULL, cost_saved REAL NOT NULL,
    cost_if_paid REAL NOT NULL, unpriced_requests INTEGER NOT NULL,
    tokens_before INTEGER NOT NULL, tokens_after INTEGER NOT NULL, tokens_saved REAL NOT NULL,
    PRIMARY KEY (quarter, provider, route, model, project)
) WITHOUT ROWID;

-- Inserting here adds to `spending`.
CREATE VIEW spending_additions AS SELECT * FROM spending;
CREATE TRIGGER add_to_spending INSTEAD OF INSERT ON spending_additions BEGIN
    INSERT INTO spending VALUES (
        new.quarter, new.provider, new.route, new.model, new.project, new.requests, new.cost, new.cost_estimated,
        new.cost_saved, new.cost_if_paid, new.unpriced_requests, new.tokens_before, new.tokens_after, new.tokens_saved
    ) ON CONFLICT DO UPDATE SET
        requests = requests + new.requests, cost = cost + new.cost, cost_estimated = cost_estimated + new.cost_estimated,
        cost_saved = cost_saved + new.cost_saved, cost_if_paid = cost_if_paid + new.cost_if_paid,
        unpriced_requests = unpriced_requests + new.unpriced_requests, tokens_before = tokens_before + new.tokens_before,
        tokens_after = tokens_after + new.tokens_after, tokens_saved = tokens_saved + new.tokens_saved;
END;

-- What each attempt adds to `spending`.
CREATE VIEW attempt_spending AS SELECT
    id, time, session, role, CAST(time / 900 AS INTEGER) AS quarter, provider, route, model, project,
    cost, cost_estimated, cost_saved, cost_if_paid, unpriced_requests,
    tokens_before * (outcome = 'ok') AS tokens_before, tokens_after * (outcome = 'ok') AS tokens_after,
    tokens_saved * (outcome = 'ok') AS tokens_saved
FROM attempts WHERE outcome = 'ok' OR cost != 0 OR unpriced_requests;

-- Older rows hold a cost of 0 where the price was unknown. Only one that has a paid twin was surely free.
UPDATE attempts SET unpriced_requests = 1
    WHERE cost = 0 AND cost_if_paid = 0 AND (outcome = 'ok' OR fresh + cached + written + output > 0);
UPDATE attempts SET provider = substr(route, 1, instr(route, '/') - 1)
    WHERE instr(route, '/') AND substr(route, instr(route, '/') + 1) = model;
UPDATE sessions SET unpriced_requests = coalesce(
    (SELECT sum(unpriced_requests) FROM attempts WHERE session = sessions.id), requests * (cost = 0)
);

-- The attempts that are left give their own quarter hours, unless their day has been rolled up.
CREATE TEMP VIEW kept AS SELECT *, coalesce(
    (SELECT day FROM totals WHERE day = CAST(time / 86400 AS INTEGER) AND route = attempts.route), 0
) AS day FROM attempts;
INSERT OR IGNORE INTO spending SELECT
    quarter * (day > 0), s.provider, s.route, s.model, '', count(*), total(s.cost), 0, total(s.cost_saved),
    total(s.cost_if_paid), total(s.unpriced_requests), total(s.tokens_before), total(s.tokens_after),
    total(s.tokens_saved)
FROM attempt_spending AS s JOIN kept USING (id) GROUP BY 1, 2, 3, 4;

-- What `totals` holds beyond them was dropped from `attempts`. It goes to the start of its day, under its route alone.
INSERT OR IGNORE INTO spending_additions SELECT
    day * 96, '', route, '', '', dropped * answered, cost, 0, cost_saved, cost_if_paid,
    dropped * answered * (cost + cost_if_paid < 1e-10), tokens_before * answered, tokens_after * answered,
    tokens_saved * answered
FROM (
    SELECT
        day, route, outcome = 'ok' AS answered, total(sign * requests) AS dropped, total(sign * cost) AS cost,
        total(sign * cost_saved) AS cost_saved, total(sign * cost_if_paid) AS cost_if_paid,
        total(sign * tokens_before) AS tokens_before, total(sign * tokens_after) AS tokens_after,
        total(sign * tokens_saved) AS tokens_saved
    FROM (
        SELECT 1 AS sign, day, route, outcome, requests,
            cost, cost_saved, cost_if_paid, tokens_before, tokens_after, tokens_saved FROM totals
        UNION ALL SELECT -1, day, route, outcome, 1,
            cost, cost_saved, cost_if_paid, tokens_before, tokens_after, tokens_saved FROM kept
    ) GROUP BY day, route, outcome
) WHERE dropped != 0 AND (answered OR abs(cost) >= 1e-10);
UPDATE spending SET cost = 0, cost_if_paid = 0 WHERE unpriced_requests AND abs(cost + cost_if_paid) < 1e-10;
DROP VIEW kept;

-- A title call names no project, and may end before the session's first step does. Its money then moves.
CREATE TRIGGER learn_project AFTER UPDATE OF project ON sessions WHEN old.project = '' BEGIN
    INSERT INTO spending_additions SELECT
        quarter, provider, route, model, iif(sign > 0, new.project, ''), sign, sign * cost, sign * cost_estimated,
        sign * cost_saved, sign * cost_if_paid, sign * unpriced_requests, sign * tokens_before, sign * tokens_after,
        sign * tokens_saved
    FROM attempt_spending, (SELECT 1 AS sign UNION ALL SELECT -1)
    WHERE session = new.id AND project = '' AND role = 'title' AND time > new.last - 3600;
    UPDATE attempts SET project = new.project
        WHERE session = new.id AND project = '' AND role = 'title' AND time > new.last - 3600;
    DELETE FROM spending WHERE quarter >= (new.last - 3600) / 900 - 1 AND requests = 0 AND abs(cost) < 1e-10;
END;

DROP TRIGGER sum_attempt;
CREATE TRIGGER sum_attempt AFTER INSERT ON attempts BEGIN
    INSERT OR REPLACE INTO limit_hits
        SELECT new.route, new.time, sum(requests) FROM totals
        WHERE new.outcome = 'quota' AND day = CAST(new.time / 86400 AS INTEGER) AND route = new.route
            AND outcome NOT IN ('quota', 'unfit', 'unconnected', 'stopped')
        GROUP BY route;
    INSERT INTO sessions (
        id, parent, role, route, started, last,
        requests, failovers, tokens_before, tokens_after, tokens_saved, cost, cost_saved
    ) VALUES (new.session, new.parent, new.role, new.route, new.time, new.time, 0, 0, 0, 0, 0, 0, 0)
        ON CONFLICT DO UPDATE SET last = max(last, new.time);
    UPDATE sessions SET
        cost = cost + max(new.cost, 0), cost_estimated = cost_estimated + new.cost_estimated,
        unpriced_requests = unpriced_requests + new.unpriced_requests
        WHERE id = new.session;
    UPDATE sessions SET
        requests = requests + 1,
        -- A title or compaction call only follows its session, so it is no failover of its own.
        failovers = failovers
            + (instr(CAST(new.marks AS TEXT), '["failover",') > 0 AND new.role NOT IN ('title', 'compaction')),
        tokens_before = tokens_before + new.tokens_before, tokens_after = tokens_after + new.tokens_after,
        tokens_saved = tokens_saved + new.tokens_saved, cost_saved = cost_saved + new.cost_saved
        WHERE id = new.session AND new.outcome = 'ok';
    UPDATE sessions SET role = new.role, route = new.route
        WHERE id = new.session AND new.outcome = 'ok' AND new.role NOT IN ('title', 'compaction');
    -- An attempt that names no project has its session's, or else its parent's.
    UPDATE attempts SET project = known.project FROM (
        SELECT project FROM sessions WHERE id IN (new.session, new.parent) AND project != ''
        ORDER BY id = new.session DESC LIMIT 1
    ) AS known WHERE attempts.id = new.id AND new.project = '';
    UPDATE sessions SET project = attempts.project FROM attempts
        WHERE sessions.id = new.session AND attempts.id = new.id AND attempts.project NOT IN ('', sessions.project);
    INSERT INTO spending_additions SELECT
        quarter, provider, route, model, project, role != 'keep_warm', cost, cost_estimated, cost_saved, cost_if_paid,
        unpriced_requests, tokens_before, tokens_after, tokens_saved
    FROM attempt_spending WHERE id = new.id;
END;

-- Spending caps: the most that each request under way may cost, and which warnings have been given.
CREATE TABLE reservations (
    id TEXT PRIMARY KEY, owner TEXT NOT NULL, time REAL NOT NULL, session TEXT NOT NULL, parent TEXT,
    role TEXT NOT NULL, provider TEXT NOT NULL, route TEXT NOT NULL, model TEXT NOT NULL, project TEXT NOT NULL,
    cost REAL NOT NULL
);
CREATE TABLE cap_notices (subject TEXT PRIMARY KEY, time REAL NOT NULL);
CREATE INDEX sessions_by_parent ON sessions (parent);

-- What providers' headers last said of each account's quota, as a JSON list.
CREATE TABLE quotas (
    model TEXT NOT NULL, account TEXT NOT NULL, time REAL NOT NULL, readings TEXT NOT NULL, PRIMARY KEY (model, account)
) WITHOUT ROWID;

-- Every route's count for the day, when `limited` first met its limit on the latest day that it did.
-- Routes may share a quota, and which of them do is not known here.
CREATE TABLE counts_at_limit (
    limited TEXT NOT NULL, time REAL NOT NULL, route TEXT NOT NULL, requests INTEGER NOT NULL,
    PRIMARY KEY (limited, route)
) WITHOUT ROWID;
CREATE TRIGGER count_at_limit AFTER INSERT ON attempts WHEN new.outcome = 'quota' AND NOT EXISTS (
    SELECT 1 FROM counts_at_limit WHERE limited = new.route AND time >= CAST(new.time / 86400 AS INTEGER) * 86400
) BEGIN
    DELETE FROM counts_at_limit WHERE limited = new.route;
    INSERT INTO counts_at_limit
        SELECT new.route, new.time, route, sum(requests) FROM totals
        WHERE day = CAST(new.time / 86400 AS INTEGER) AND outcome NOT IN ('quota', 'unfit', 'unconnected', 'stopped')
        GROUP BY route;
END;
