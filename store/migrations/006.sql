-- Who was paid, for which project, and how sure the cost is. Older rows have no `cost_source`.
ALTER TABLE attempts ADD COLUMN provider TEXT NOT NULL DEFAULT '';
ALTER TABLE attempts ADD COLUMN project TEXT NOT NULL DEFAULT '';
ALTER TABLE attempts ADD COLUMN cost_source TEXT NOT NULL DEFAULT '';
ALTER TABLE attempts ADD COLUMN cost_estimated REAL NOT NULL DEFAULT 0;
ALTER TABLE attempts ADD COLUMN unpriced_requests INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN project TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN cost_estimated REAL NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN unpriced_requests INTEGER NOT NULL DEFAULT 0;

-- Money by quarter hour since 1970, since every time zone's days begin on one. store/sums.py writes its triggers.
-- `requests` counts the attempts that answered or may be billed. Quarter 0 holds all that has been rolled up.
CREATE TABLE spending (
    quarter INTEGER NOT NULL, provider TEXT NOT NULL, route TEXT NOT NULL, model TEXT NOT NULL, project TEXT NOT NULL,
    requests INTEGER NOT NULL, cost REAL NOT NULL, cost_estimated REAL NOT NULL, cost_saved REAL NOT NULL,
    cost_if_paid REAL NOT NULL, unpriced_requests INTEGER NOT NULL,
    tokens_before INTEGER NOT NULL, tokens_after INTEGER NOT NULL, tokens_saved REAL NOT NULL,
    PRIMARY KEY (quarter, provider, route, model, project)
) WITHOUT ROWID;

DROP TRIGGER sum_attempt;
CREATE TRIGGER sum_attempt AFTER INSERT ON attempts BEGIN
    INSERT OR REPLACE INTO limit_hits
        SELECT new.route, new.time, sum(requests) FROM totals
        WHERE new.outcome = 'quota' AND day = CAST(new.time / 86400 AS INTEGER) AND route = new.route
            AND outcome NOT IN ('quota', 'unfit', 'stopped')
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
        requests = requests + 1, failovers = failovers + (instr(CAST(new.marks AS TEXT), '["failover",') > 0),
        tokens_before = tokens_before + new.tokens_before, tokens_after = tokens_after + new.tokens_after,
        tokens_saved = tokens_saved + new.tokens_saved, cost_saved = cost_saved + new.cost_saved
        WHERE id = new.session AND new.outcome = 'ok';
    UPDATE sessions SET role = new.role, route = new.route
        WHERE id = new.session AND new.outcome = 'ok' AND new.role NOT IN ('title', 'compaction');
    UPDATE sessions SET project = new.project WHERE id = new.session AND new.project != '';
END;

-- Spending caps: the most that each request under way may cost, and which warnings have been given.
CREATE TABLE reservations (
    id TEXT PRIMARY KEY, owner TEXT NOT NULL, time REAL NOT NULL, session TEXT NOT NULL, parent TEXT,
    role TEXT NOT NULL, provider TEXT NOT NULL, route TEXT NOT NULL, model TEXT NOT NULL, project TEXT NOT NULL,
    cost REAL NOT NULL
);
CREATE TABLE cap_notices (subject TEXT PRIMARY KEY, time REAL NOT NULL);
CREATE INDEX sessions_by_parent ON sessions (parent);
