package com.kiwify.fabric.client;

import com.kiwify.fabric.client.model.catalog.VirtualTable;

/** Saved queries that can be named like tables. */
public final class VirtualTables extends Registry<VirtualTable> {
  VirtualTables(Transport transport) {
    super(transport, "virtual-tables", "virtualTables", VirtualTable.class);
  }
}
