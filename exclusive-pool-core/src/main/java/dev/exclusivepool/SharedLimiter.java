package dev.exclusivepool;

/** One instance's part in caps that bound several instances together. Close it after its pools. */
public interface SharedLimiter extends AutoCloseable {
    /** What to give to the pools. */
    RealtimeLimiter limiter();

    /** Frees this instance's places. Those of connections that are still open are left to expire. */
    @Override
    void close();
}
