package dev.exclusivepool;

/** One instance's part in caps that bound several instances together. Close it after its pools. */
public interface SharedLimiter extends AutoCloseable {
    /** What to give to the pools. */
    RealtimeLimiter limiter();

    /** Frees this instance's places, or leaves them to expire if a connection is still open. */
    @Override
    void close();
}
