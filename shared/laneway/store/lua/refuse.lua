-- Traces a message that is turned away. Nothing else is stored, so strangers cannot grow Redis.
-- a: {arrival, outcome}
-- include arrivals
return arrived(a.outcome)
