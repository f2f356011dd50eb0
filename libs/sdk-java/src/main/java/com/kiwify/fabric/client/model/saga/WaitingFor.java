package com.kiwify.fabric.client.model.saga;

/** What a saga waits for. The kind is {@code lock}, {@code source} or {@code rate_limit}. */
public record WaitingFor(String kind, String name) {}
