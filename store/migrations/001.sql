CREATE TABLE cooldowns (
    subject TEXT PRIMARY KEY, kind TEXT NOT NULL, reason TEXT NOT NULL,
    since REAL NOT NULL, until REAL NOT NULL, spent_until REAL NOT NULL, strikes INTEGER NOT NULL
);

CREATE TABLE pins (session TEXT PRIMARY KEY, time REAL NOT NULL, state BLOB NOT NULL);
CREATE INDEX pins_by_time ON pins (time);

CREATE TABLE attempts (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, session TEXT NOT NULL, parent TEXT, role TEXT NOT NULL,
    route TEXT NOT NULL, model TEXT NOT NULL, outcome TEXT NOT NULL, effort TEXT NOT NULL,
    tokens_before INTEGER NOT NULL, tokens_after INTEGER NOT NULL, tokens_rewritten INTEGER NOT NULL,
    tokens_saved REAL NOT NULL, fresh INTEGER NOT NULL, cached INTEGER NOT NULL, written INTEGER NOT NULL,
    output INTEGER NOT NULL, reasoning INTEGER NOT NULL,
    cost REAL NOT NULL, cost_saved REAL NOT NULL, cost_if_paid REAL NOT NULL,
    first_output_ms REAL, total_ms REAL NOT NULL, marks BLOB NOT NULL
);
CREATE INDEX attempts_by_session ON attempts (session);

-- Sums are kept as rows arrive, so that old rows can go and no report scans the ledger.
-- Day 0 holds all the days that have been rolled up.
CREATE TABLE totals (
    day INTEGER NOT NULL, route TEXT NOT NULL, outcome TEXT NOT NULL, requests INTEGER NOT NULL,
    tokens_before INTEGER NOT NULL, tokens_after INTEGER NOT NULL, tokens_rewritten INTEGER NOT NULL,
    tokens_saved REAL NOT NULL, fresh INTEGER NOT NULL, cached INTEGER NOT NULL, written INTEGER NOT NULL,
    output INTEGER NOT NULL, reasoning INTEGER NOT NULL,
    cost REAL NOT NULL, cost_saved REAL NOT NULL, cost_if_paid REAL NOT NULL,
    PRIMARY KEY (day, route, outcome)
) WITHOUT ROWID;

-- Inserting here adds to `totals`.
CREATE VIEW additions AS SELECT * FROM totals;
CREATE TRIGGER add_to_totals INSTEAD OF INSERT ON additions BEGIN
    INSERT INTO totals VALUES (
        new.day, new.route, new.outcome, new.requests, new.tokens_before, new.tokens_after, new.tokens_rewritten,
        new.tokens_saved, new.fresh, new.cached, new.written, new.output, new.reasoning,
        new.cost, new.cost_saved, new.cost_if_paid
    ) ON CONFLICT DO UPDATE SET
        requests = requests + new.requests, tokens_before = tokens_before + new.tokens_before,
        tokens_after = tokens_after + new.tokens_after, tokens_rewritten = tokens_rewritten + new.tokens_rewritten,
        tokens_saved = tokens_saved + new.tokens_saved, fresh = fresh + new.fresh, cached = cached + new.cached,
        written = written + new.written, output = output + new.output, reasoning = reasoning + new.reasoning,
        cost = cost + new.cost, cost_saved = cost_saved + new.cost_saved,
        cost_if_paid = cost_if_paid + new.cost_if_paid;
END;

CREATE TABLE sessions (
    id TEXT PRIMARY KEY, parent TEXT, role TEXT NOT NULL, route TEXT NOT NULL, started REAL NOT NULL,
    last REAL NOT NULL, requests INTEGER NOT NULL, failovers INTEGER NOT NULL, tokens_before INTEGER NOT NULL,
    tokens_after INTEGER NOT NULL, tokens_saved REAL NOT NULL, cost REAL NOT NULL, cost_saved REAL NOT NULL
);
CREATE INDEX sessions_by_last ON sessions (last);

CREATE TABLE limit_hits (route TEXT PRIMARY KEY, time REAL NOT NULL, requests INTEGER NOT NULL);

CREATE TRIGGER sum_attempt AFTER INSERT ON attempts BEGIN
    INSERT OR REPLACE INTO limit_hits
        SELECT new.route, new.time, sum(requests) FROM totals
        WHERE new.outcome = 'quota' AND day = CAST(new.time / 86400 AS INTEGER) AND route = new.route
            AND outcome NOT IN ('quota', 'unfit', 'stopped')
        GROUP BY route;
    INSERT INTO additions VALUES (
        CAST(new.time / 86400 AS INTEGER), new.route, new.outcome, 1, new.tokens_before, new.tokens_after,
        new.tokens_rewritten, new.tokens_saved, new.fresh, new.cached, new.written, new.output, new.reasoning,
        new.cost, new.cost_saved, new.cost_if_paid
    );
    INSERT INTO sessions VALUES (new.session, new.parent, new.role, new.route, new.time, new.time, 0, 0, 0, 0, 0, 0, 0)
        ON CONFLICT DO UPDATE SET last = max(last, new.time);
    UPDATE sessions SET cost = cost + new.cost WHERE id = new.session AND new.cost > 0;
    UPDATE sessions SET
        requests = requests + 1, failovers = failovers + (instr(CAST(new.marks AS TEXT), '["failover",') > 0),
        tokens_before = tokens_before + new.tokens_before, tokens_after = tokens_after + new.tokens_after,
        tokens_saved = tokens_saved + new.tokens_saved, cost_saved = cost_saved + new.cost_saved
        WHERE id = new.session AND new.outcome = 'ok';
    UPDATE sessions SET role = new.role, route = new.route
        WHERE id = new.session AND new.outcome = 'ok' AND new.role NOT IN ('title', 'compaction');
END;
