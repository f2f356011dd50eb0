package com.kiwify.fabric.client.model.catalog;

/** The result of a connection test. */
public record SourceTest(boolean ok, String message) {}
