package com.kiwify.fabric.client;

import com.kiwify.fabric.client.model.file.UploadedFile;
import java.io.FileNotFoundException;
import java.io.InputStream;
import java.net.http.HttpRequest.BodyPublisher;
import java.net.http.HttpRequest.BodyPublishers;
import java.nio.file.Path;
import java.util.Objects;
import java.util.UUID;

/** The uploaded files. An upload is streamed, and has no timeout. */
public final class Uploads extends Named<UploadedFile> {
  Uploads(Transport transport) {
    super(transport, "files", "files", UploadedFile.class);
  }

  /** Uploads a file, inferring its format from its extension. */
  public UploadedFile upload(Path file) throws FileNotFoundException {
    return upload(file, null);
  }

  public UploadedFile upload(Path file, String format) throws FileNotFoundException {
    return send(BodyPublishers.ofFile(file), file.getFileName().toString(), format);
  }

  /** Reads the stream to its end, and closes it. A null {@code format} is inferred from {@code name}. */
  public UploadedFile upload(InputStream content, String name, String format) {
    return send(BodyPublishers.ofInputStream(() -> content), name, format);
  }

  /** The file name is sent as a form field, which needs no escaping. */
  private UploadedFile send(BodyPublisher content, String name, String format) {
    String boundary = UUID.randomUUID().toString();
    String partPrefix = "--" + boundary + "\r\nContent-Disposition: form-data; name=";
    String head =
        (partPrefix + "\"fileName\"\r\n\r\n" + name + "\r\n")
            + (partPrefix + "\"format\"\r\n\r\n" + Objects.toString(format, "") + "\r\n")
            + (partPrefix + "\"file\"; filename=\"file\"\r\n\r\n");
    String tail = "\r\n--" + boundary + "--\r\n";
    var request =
        transport
            .buildRequest(Transport.buildPath(route))
            .header("Content-Type", "multipart/form-data; boundary=" + boundary)
            .POST(BodyPublishers.concat(BodyPublishers.ofString(head), content, BodyPublishers.ofString(tail)));
    return transport.sendOnce(request, type, Long.MAX_VALUE);
  }
}
