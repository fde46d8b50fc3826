-- The inherited index on slug holds open claims only, and a delivery's history needs the closed ones.
CREATE INDEX ix_claims_by_delivery ON claims (slug);
