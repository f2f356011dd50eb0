/*M!999999\- enable the sandbox mode */ 
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `items` (
  `id` int(11) NOT NULL,
  `name` varchar(40) DEFAULT NULL,
  `quantity` int(11) DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `items` VALUES (1,'renamed',10);
INSERT INTO `items` VALUES (2,'item 2',15);
INSERT INTO `items` VALUES (4,'renamed',10);
INSERT INTO `items` VALUES (5,'item 5',15);
INSERT INTO `items` VALUES (11,'new',1);
INSERT INTO `items` VALUES (14,'new',1);
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `kiwi_saga_receipts` (
  `saga` char(36) NOT NULL,
  `step` int(11) NOT NULL,
  `state` varchar(16) NOT NULL,
  `write_order` bigint(20) DEFAULT NULL,
  `content` longtext DEFAULT NULL,
  `created_at` datetime NOT NULL DEFAULT current_timestamp(),
  PRIMARY KEY (`saga`,`step`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `kiwi_saga_receipts` VALUES ('01a2f33c-1d60-7556-8d12-47809f075bea',0,'applied',1,'{\"rowCount\":1,\"columns\":[\"id\",\"name\",\"quantity\"],\"forms\":[\"number\",\"text\",\"number\"],\"rows\":[[\"11\",\"new\",\"1\"]],\"truncated\":false,\"changes\":[{\"kind\":\"insert\",\"table\":\"`shop`.`items`\",\"key\":[\"id\"],\"columns\":[\"id\",\"name\",\"quantity\"],\"rows\":[[\"11\",\"new\",\"1\"]],\"made\":[]}]}','2027-01-07 21:58:53');
INSERT INTO `kiwi_saga_receipts` VALUES ('01a2f33c-1d60-7556-8d12-47809f075bea',1,'applied',2,'{\"rowCount\":1,\"columns\":[\"id\",\"name\",\"quantity\"],\"forms\":[\"number\",\"text\",\"number\"],\"rows\":[[\"1\",\"renamed\",\"10\"]],\"truncated\":false,\"changes\":[{\"kind\":\"update\",\"table\":\"`shop`.`items`\",\"key\":[\"id\"],\"columns\":[\"id\",\"name\"],\"rows\":[[\"1\",\"renamed\"]],\"before\":[[\"1\",\"item 1\"]],\"set\":[\"name\"],\"incremented\":[]}]}','2027-01-07 21:58:53');
INSERT INTO `kiwi_saga_receipts` VALUES ('01a2f33c-1d60-7556-8d12-47809f075bea',2,'applied',3,'{\"rowCount\":1,\"columns\":[\"id\",\"name\",\"quantity\"],\"forms\":[\"number\",\"text\",\"number\"],\"rows\":[[\"2\",\"item 2\",\"15\"]],\"truncated\":false,\"changes\":[{\"kind\":\"update\",\"table\":\"`shop`.`items`\",\"key\":[\"id\"],\"columns\":[\"id\",\"quantity\"],\"rows\":[[\"2\",\"15\"]],\"before\":[[\"2\",\"10\"]],\"set\":[\"quantity\"],\"incremented\":[\"quantity\"]}]}','2027-01-07 21:58:53');
INSERT INTO `kiwi_saga_receipts` VALUES ('01a2f33c-1d60-7556-8d12-47809f075bea',3,'applied',4,'{\"rowCount\":1,\"columns\":[\"id\",\"name\",\"quantity\"],\"forms\":[\"number\",\"text\",\"number\"],\"rows\":[[\"3\",\"item 3\",\"10\"]],\"truncated\":false,\"changes\":[{\"kind\":\"delete\",\"table\":\"`shop`.`items`\",\"key\":[\"id\"],\"columns\":[\"id\",\"name\",\"quantity\"],\"rows\":[[\"3\",\"item 3\",\"10\"]]}]}','2027-01-07 21:58:53');
INSERT INTO `kiwi_saga_receipts` VALUES ('01a2f33c-219f-766f-845e-9b3289f8cc81',0,'applied',1,'{\"rowCount\":1,\"columns\":[\"id\",\"name\",\"quantity\"],\"forms\":[\"number\",\"text\",\"number\"],\"rows\":[[\"14\",\"new\",\"1\"]],\"truncated\":false,\"changes\":[{\"kind\":\"insert\",\"table\":\"`shop`.`items`\",\"key\":[\"id\"],\"columns\":[\"id\",\"name\",\"quantity\"],\"rows\":[[\"14\",\"new\",\"1\"]],\"made\":[]}]}','2027-01-07 21:58:54');
INSERT INTO `kiwi_saga_receipts` VALUES ('01a2f33c-219f-766f-845e-9b3289f8cc81',1,'applied',2,'{\"rowCount\":1,\"columns\":[\"id\",\"name\",\"quantity\"],\"forms\":[\"number\",\"text\",\"number\"],\"rows\":[[\"4\",\"renamed\",\"10\"]],\"truncated\":false,\"changes\":[{\"kind\":\"update\",\"table\":\"`shop`.`items`\",\"key\":[\"id\"],\"columns\":[\"id\",\"name\"],\"rows\":[[\"4\",\"renamed\"]],\"before\":[[\"4\",\"item 4\"]],\"set\":[\"name\"],\"incremented\":[]}]}','2027-01-07 21:58:54');
INSERT INTO `kiwi_saga_receipts` VALUES ('01a2f33c-219f-766f-845e-9b3289f8cc81',2,'applied',3,'{\"rowCount\":1,\"columns\":[\"id\",\"name\",\"quantity\"],\"forms\":[\"number\",\"text\",\"number\"],\"rows\":[[\"5\",\"item 5\",\"15\"]],\"truncated\":false,\"changes\":[{\"kind\":\"update\",\"table\":\"`shop`.`items`\",\"key\":[\"id\"],\"columns\":[\"id\",\"quantity\"],\"rows\":[[\"5\",\"15\"]],\"before\":[[\"5\",\"10\"]],\"set\":[\"quantity\"],\"incremented\":[\"quantity\"]}]}','2027-01-07 21:58:54');
INSERT INTO `kiwi_saga_receipts` VALUES ('01a2f33c-219f-766f-845e-9b3289f8cc81',3,'applied',4,'{\"rowCount\":1,\"columns\":[\"id\",\"name\",\"quantity\"],\"forms\":[\"number\",\"text\",\"number\"],\"rows\":[[\"6\",\"item 6\",\"10\"]],\"truncated\":false,\"changes\":[{\"kind\":\"delete\",\"table\":\"`shop`.`items`\",\"key\":[\"id\"],\"columns\":[\"id\",\"name\",\"quantity\"],\"rows\":[[\"6\",\"item 6\",\"10\"]]}]}','2027-01-07 21:58:54');
INSERT INTO `kiwi_saga_receipts` VALUES ('01a2f33c-45ab-70a7-a76d-56de249be788',1,'applied',1,'{\"rowCount\":1,\"columns\":[\"id\",\"total\",\"ratio\",\"note\",\"placed_at\",\"due_on\",\"signature\"],\"forms\":[\"number\",\"number\",\"double\",\"text\",\"datetime\",\"date\",\"binary\"],\"rows\":[[\"1\",\"19.90\",\"0.1\",\"Zoë\'s 𝄞\",\"2024-05-01 12:00:00.123456\",\"2024-02-29\",\"00ff27\"]],\"truncated\":false,\"changes\":[{\"kind\":\"delete\",\"table\":\"`shop`.`orders`\",\"key\":[\"id\"],\"columns\":[\"id\",\"total\",\"ratio\",\"note\",\"placed_at\",\"due_on\",\"signature\"],\"rows\":[[\"1\",\"19.90\",\"0.1\",\"Zoë\'s 𝄞\",\"2024-05-01 12:00:00.123456\",\"2024-02-29\",\"00ff27\"]]},{\"kind\":\"delete\",\"table\":\"`shop`.`order_lines`\",\"key\":[\"id\"],\"columns\":[\"id\",\"order_id\"],\"rows\":[[\"1\",\"1\"],[\"2\",\"1\"]]}]}','2027-01-07 21:59:03');
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `order_lines` (
  `id` int(11) NOT NULL,
  `order_id` int(11) DEFAULT NULL,
  PRIMARY KEY (`id`),
  KEY `order_id` (`order_id`),
  CONSTRAINT `order_lines_ibfk_1` FOREIGN KEY (`order_id`) REFERENCES `orders` (`id`) ON DELETE CASCADE
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `orders` (
  `id` int(11) NOT NULL,
  `total` decimal(12,2) DEFAULT NULL,
  `ratio` double DEFAULT NULL,
  `note` text DEFAULT NULL,
  `placed_at` datetime(6) DEFAULT NULL,
  `due_on` date DEFAULT NULL,
  `signature` blob DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `unreceipted_items` (
  `id` int(11) NOT NULL,
  `name` varchar(40) DEFAULT NULL,
  `quantity` int(11) DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `unreceipted_items` VALUES (1,'renamed',10);
INSERT INTO `unreceipted_items` VALUES (2,'item 2',15);
INSERT INTO `unreceipted_items` VALUES (4,'renamed',10);
INSERT INTO `unreceipted_items` VALUES (5,'item 5',15);
INSERT INTO `unreceipted_items` VALUES (11,'new',1);
INSERT INTO `unreceipted_items` VALUES (14,'new',1);
