<?xml version="1.0" encoding="UTF-8"?>
<!-- What the tests take from Maven Central: Samza, and Flink's own S3 file systems. ci/setup runs it. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>ckpt</groupId>
  <artifactId>test-engines</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <dependencies>
    <dependency>
      <groupId>org.apache.samza</groupId>
      <artifactId>samza-core_2.12</artifactId>
      <version>1.8.0</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <version>1.7.36</version>
    </dependency>
  </dependencies>

  <build>
    <directory>${ckpt.folder}</directory>
    <defaultGoal>dependency:copy-dependencies dependency:copy</defaultGoal>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.6.1</version>
        <configuration>
          <outputDirectory>${ckpt.folder}/samza</outputDirectory>
          <artifactItems>
            <artifactItem>
              <groupId>org.apache.flink</groupId>
              <artifactId>flink-s3-fs-presto</artifactId>
              <version>2.2.0</version>
              <outputDirectory>${ckpt.folder}/presto</outputDirectory>
            </artifactItem>
            <artifactItem>
              <groupId>org.apache.flink</groupId>
              <artifactId>flink-s3-fs-native</artifactId>
              <version>2.3.0</version>
              <outputDirectory>${ckpt.folder}/native</outputDirectory>
            </artifactItem>
            <artifactItem>
              <groupId>org.apache.flink</groupId>
              <artifactId>flink-s3-fs-hadoop</artifactId>
              <version>1.20.1</version>
              <outputDirectory>${ckpt.folder}/hadoop-1.20.1</outputDirectory>
            </artifactItem>
            <artifactItem>
              <groupId>org.apache.flink</groupId>
              <artifactId>flink-s3-fs-hadoop</artifactId>
              <version>2.2.0</version>
              <outputDirectory>${ckpt.folder}/hadoop-2.2.0</outputDirectory>
            </artifactItem>
          </artifactItems>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
