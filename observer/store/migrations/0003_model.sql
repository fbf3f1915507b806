-- What the model was asked and what that cost, without any text. A call is added at its greatest possible cost before
-- it is made, and corrected afterwards.
CREATE TABLE spend (
    day TEXT NOT NULL,      -- the local date
    model TEXT NOT NULL,
    purpose TEXT NOT NULL,
    calls INTEGER NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cost_usd REAL NOT NULL,
    PRIMARY KEY (day, model, purpose)
) WITHOUT ROWID;
