package com.kiwify.fabric.client.model.catalog;

import com.kiwify.fabric.client.model.query.Column;
import java.util.List;

/** A saved query. Its error is set when a change to a table that it uses has invalidated it. */
public record VirtualTable(
    String name,
    String description,
    String sql,
    List<String> uses,
    List<Column> columns,
    String error,
    String etag) {}
